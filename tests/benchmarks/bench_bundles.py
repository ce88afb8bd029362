"""Bundles through the real commands at two sizes, to show speed and flat memory; and what creating a fork costs."""

import os
import tempfile
import time

from ledger.keys import keyring
from ledger.log import relay
from ledger.operations.forks import services as forks
from ledger.recorder import record
from tests.benchmarks import shapes
from tests.benchmarks.commands import cost
from tests.benchmarks.measure import benchmark, report
from tests.support import facts
from tests.support.database import start_afresh

LARGE = int(os.environ.get("BENCH_BUNDLE_EVENTS", 250_000))


@benchmark
def bundles():
    small, large = _measure(LARGE // 5), _measure(LARGE)
    for name, (seconds, peak) in large.items():
        figure = f"{LARGE / seconds:,.0f} events/s; {peak:.0f} MiB, and {small[name][1]:.0f} MiB at a fifth of the size"
        report(f"{name}, {LARGE:,} events", figure, target="flat memory", met=peak < 1.25 * small[name][1])


def _measure(events):
    """Half are posts, which are encrypted and have state."""
    start_afresh(compact=True)
    for start in range(0, events // 2, 500):
        numbers = range(start, start + 500)
        posts = [facts.post(f"p{n}", shapes.TEXT, f"u{n % 5000}", f"t{n // 10}") for n in numbers]
        record(*posts, *(facts.order(n // 3, shapes.payload(n)) for n in numbers))
    relay.seal()
    started = time.perf_counter()
    forks.create(name="trial")
    report(f"Creating a fork, {events:,} events", f"{(time.perf_counter() - started) * 1000:.0f} ms")
    key = keyring.signer().verifier
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/bundle"
        costs = {"Readable export": cost("export_events", path, "--readable")}
        costs["Verifying a bundle"] = cost("verify", "--bundle", path, "--key", key)
        start_afresh(compact=True)
        return costs | {"Importing a bundle": cost("import_events", path, "--key", key)}
