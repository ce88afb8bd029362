"""A scrub of a million events, beside writers."""

import tempfile
import time
from itertools import count
from pathlib import Path
from threading import Event

from ledger.errors import LedgerError
from ledger.recorder import record
from tests.benchmarks.generated_history import MILLION, write_history
from tests.benchmarks.measure import benchmark, report
from tests.support.background import in_thread
from tests.support.delivery import deliver
from tests.support.facts import edit, post
from tests.support.privacy import erased


@benchmark
def scrub():
    with tempfile.TemporaryDirectory() as folder:
        write_history(lines := Path(folder, "events.jsonl"), MILLION)
        cost("import_events", lines)
    deliver()
    erased("user", "u20")
    enough, waits, failures = Event(), [], []

    def write(name):
        for n in count():
            started = time.perf_counter()
            try:
                record(post(f"{name}{n}", author=name), edit(f"{name}{n // 2}", f"Edit {n}"))
            except LedgerError as error:
                failures.append(error)
            waits.append(time.perf_counter() - started)
            if enough.wait(0.01):
                return

    writers = [in_thread(lambda name=name: write(name)) for name in ("ann", "ben")]
    seconds, _ = cost("scrub")
    enough.set()
    for writer in writers:
        writer.result()
    figure = (
        f"{seconds:.0f} s; {len(failures)} of {len(waits):,} writes failed, and the slowest took {max(waits):.2f} s"
    )
    report("A scrub at 1,000,000 events", figure, target="no write fails", met=not failures)
