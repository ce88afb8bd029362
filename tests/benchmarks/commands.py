import os
import re
import subprocess
import time
from pathlib import Path

from tests.support.processes import MANAGE

AS_INSTALLED = {"DJANGO_SETTINGS_MODULE": "config.settings"}


def cost(*arguments):
    """A command's seconds and peak memory in MiB. The kernel's figure for a child would include ours."""
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(
        [*MANAGE, *map(str, arguments)], stdout=subprocess.DEVNULL, env=os.environ | AS_INSTALLED
    ) as process:
        while process.poll() is None:
            if found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak = int(found[1])
            time.sleep(0.05)
    assert process.returncode == 0, arguments
    return time.perf_counter() - started, peak / 1024
