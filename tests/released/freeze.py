"""`python -m tests.released.freeze` adds this release's folder. It never replaces one."""

import gzip
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import django

import tests.environment  # noqa: F401

os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
os.environ["MODLEDGER_WEBHOOK_NETWORKS"] = "127.0.0.1/32"
django.setup()

from django.conf import settings  # noqa: E402

from config import embedded  # noqa: E402
from ledger import __version__  # noqa: E402
from ledger.keys import keyring  # noqa: E402
from ledger.log import relay  # noqa: E402
from ledger.runtime import conf  # noqa: E402
from tests.released.community import generate  # noqa: E402
from tests.support.operations import back_up, command  # noqa: E402


def freeze(folder):
    (folder / "verifier.key").write_text(f"{keyring.signer().verifier}\n")
    contents = subprocess.run(
        [sys.executable, "-m", "tests.released.contents", folder], check=True, capture_output=True
    )
    (folder / "contents.json.gz").write_bytes(gzip.compress(contents.stdout))
    with tempfile.TemporaryDirectory() as scratch:
        for name, flags in (("audit", []), ("readable", ["--readable"])):
            command("export_events", Path(scratch, name), *flags)
            (folder / f"{name}.bundle.gz").write_bytes(gzip.compress(Path(scratch, name).read_bytes()))
        # The ledger records where a backup went, and the checkout's path is nobody's business.
        back_up(Path(scratch, "backup"))
        for name in ("backup", "backup.keys"):
            shutil.move(Path(scratch, name), folder)
    relay.seal()
    dump = [embedded.binaries() / "pg_dump", "--format=custom", "--no-owner", "--no-privileges"]
    subprocess.run([*dump, "--file", folder / "database.dump", settings.MODLEDGER_DATABASE_DSN], check=True)
    with tarfile.open(folder / "home.tar.gz", "w:gz") as home:
        for name in ("keys", "checkpoints", "files"):
            home.add(conf.home() / name, name)


release = Path(__file__).parent / __version__
release.mkdir()
generate(release)
freeze(release)
