import subprocess
import sys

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
