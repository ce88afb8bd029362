"""`import_events` of real history, beside pyeventsourcing saving it with its AES cipher."""

import tempfile
from contextlib import contextmanager, nullcontext
from io import StringIO
from pathlib import Path

from django.core.management import call_command

from ledger.models import Heartbeat
from tests.benchmarks import real_history
from tests.benchmarks.commands import AS_INSTALLED
from tests.benchmarks.measure import benchmark, compare, rates
from tests.benchmarks.peers import community, notebook
from tests.support.background import wait_for
from tests.support.database import count_events, start_afresh
from tests.support.processes import Processes


@contextmanager
def running_relay():
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder), echo=False) as processes:
        processes.start("relay", **AS_INSTALLED)
        wait_for(Heartbeat.objects.exists)
        yield


@benchmark
def real_import():
    def ours(beside=nullcontext):
        start_afresh(compact=True)
        with tempfile.NamedTemporaryFile() as file, beside():
            file.write(real_history.lines().getvalue())
            file.flush()
            before = count_events()
            yield
            call_command("import_events", file.name, stdout=StringIO())
            yield count_events() - before

    def theirs():
        start_afresh(compact=True)
        lines = real_history.lines()
        events = lines.getvalue().count(b"\n")
        yield
        community.save(application, lines)
        yield events

    with notebook.notebook(encrypted=True) as application:
        rivals = {"ModLedger": lambda: ours(running_relay), "with no relay running": ours, "pyeventsourcing": theirs}
        samples = rates(rivals, rounds=3)
    compare("Importing real history, until it is sealed", samples, peer="pyeventsourcing", reach=1)
