import subprocess
import sys

from tests.support.uploads import picture

SCRIPT = """
import io, sys
import config.asgi
from django.urls import get_resolver
get_resolver().url_patterns
print(sorted({"pillow_heif", "markdown_it"} & set(sys.modules)))
from attachments.formats import images
print(bool(images.decode(io.BytesIO(sys.stdin.buffer.read()), "image/heic", keep_alive=lambda: None)))
"""


def test_libraries_that_only_workers_need_load_at_first_use():
    ran = subprocess.run([sys.executable, "-c", SCRIPT], input=picture("HEIF"), capture_output=True, check=False)
    assert ran.stdout.split() == [b"[]", b"True"], ran.stderr
