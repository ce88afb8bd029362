"""`import_events` of real history, beside pyeventsourcing saving it with its AES cipher."""

import tempfile
from io import StringIO

from django.core.management import call_command

from tests.benchmarks import real_history
from tests.benchmarks.measure import benchmark, compare, rates
from tests.benchmarks.peers import community, notebook
from tests.support.database import count_events, start_afresh


@benchmark
def real_import():
    def ours():
        start_afresh(compact=True)
        with tempfile.NamedTemporaryFile() as file:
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
        samples = rates({"ModLedger": ours, "pyeventsourcing": theirs}, rounds=3)
    compare("Importing real history, with sealing", samples, peer="pyeventsourcing", reach=1)
