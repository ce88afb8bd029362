"""Importing past decisions through the real command at two sizes, to show linear time and flat memory."""

import tempfile
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from random import Random

from ledger.formats import limits
from ledger.log import relay
from ledger.recorder import record
from tests.benchmarks import shapes
from tests.benchmarks.commands import cost
from tests.benchmarks.measure import benchmark, report
from tests.support.database import start_afresh
from tests.support.facts import post

SMALL, LARGE = 10_000, 100_000
ACTIONS = ["hide"] * 4 + ["warn"] * 2 + ["suspend"] * 2 + ["restore", "unsuspend"]
_ids = count()


@benchmark
def import_decisions():
    (few, small), (many, large) = _measure(SMALL), _measure(LARGE)
    figures = f"{few:.1f} s for {SMALL:,} rows; {many:.1f} s for {LARGE:,}: {many / few:.1f}x"
    report("Importing decisions", figures, target="12x", met=many / few <= 12)
    report("Its memory", f"{small:.0f} MiB; {large:.0f} MiB", target="flat", met=large < 1.25 * small)


def _measure(rows):
    """In no order, about a fifth as many members and posts. The ledger has half of the posts. Less the start-up."""
    start_afresh(compact=True)
    for numbers in limits.in_pages(range(0, rows // 5, 2), most=limits.BATCH_EVENTS):
        record(*(post(f"p{n}", author=f"u{n}", occurred_at="2009-01-01T00:00:00Z") for n in numbers))
    relay.seal()
    with tempfile.NamedTemporaryFile() as file:
        write_decisions(Path(file.name), 0)
        start_up, _ = cost("import_decisions", file.name)
        write_decisions(Path(file.name), rows)
        seconds, peak = cost("import_decisions", file.name, "--date-order", "day-first", "--time-zone", "UTC")
    return seconds - start_up, peak


def write_decisions(path, rows):
    rng = Random(rows)
    with path.open("w") as file:
        print("external_id;action;target_type;target_id;decided_at;decided_by;reason", file=file)
        for _ in range(rows):
            action, decided = rng.choice(ACTIONS), datetime(2010, 1, 1, tzinfo=UTC) + timedelta(rng.uniform(0, 3650))
            target = f"{'post;p' if action in ('hide', 'restore') else 'user;u'}{rng.randrange(rows // 5)}"
            print(f"{next(_ids)};{action};{target};{decided:%d.%m.%Y %H:%M};Marigold;{shapes.TEXT[:100]}", file=file)
