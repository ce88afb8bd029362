import subprocess
import sys

import pytest

from tests.support.processes import ROOT

SCRIPT = """
import signal, time
from ledger.jobs import interrupts

class Dropped:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

with interrupts.exit_on_sigterm():
    try:
        Dropped()
        time.sleep(20)
    finally:
        signal.raise_signal(signal.SIGTERM)
        print("cleaned up")
"""


def test_sigterm_that_a_destructor_drops_still_ends_a_command_and_a_second_spares_its_cleanup():
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=ROOT, capture_output=True, text=True, timeout=15)
    assert (done.returncode, done.stdout, done.stderr) == (143, "cleaned up\n", "")


HANG_UP = """
import signal
from config.interrupts import Interrupts
from ledger.jobs import interrupts

signal.signal(signal.SIGHUP, signal.{})
with interrupts.exit_on_sigterm():
    up = {}
    signal.raise_signal(signal.SIGHUP)
    print(up and up.stop.is_set())
"""


@pytest.mark.parametrize(
    ("inherited", "up", "ending"),
    [
        ("SIG_DFL", None, (143, "")),
        ("SIG_IGN", None, (0, "None\n")),
        ("SIG_DFL", "Interrupts()", (0, "True\n")),
        ("SIG_IGN", "Interrupts()", (0, "False\n")),
    ],
)
def test_closed_terminal_counts_as_sigterm_except_under_nohup(inherited, up, ending):
    script = HANG_UP.format(inherited, up)
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, timeout=15)
    assert (done.returncode, done.stdout) == ending
