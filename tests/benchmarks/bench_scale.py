"""One ledger at each of the sizes in `SIZES`: the time of all that users call, and each command's memory."""

import json
import os
import statistics
import tempfile
from pathlib import Path

from ledger.keys import keyring
from ledger.log import tree
from tests.benchmarks import real_history
from tests.benchmarks.bench_decisions import write_decisions
from tests.benchmarks.commands import cost
from tests.benchmarks.measure import benchmark, report
from tests.benchmarks.scale import reads
from tests.benchmarks.scale.timer import SAMPLES, Timer
from tests.benchmarks.scale.work import Work
from tests.support.accounts import staff_with
from tests.support.database import sql

SIZES = [int(size) for size in os.environ.get("SIZES", "100000,1000000").split(",")]
EVENTS_A_CASE, EVENTS_A_PAST_DECISION, EVENTS_A_ROUND = 500, 200, 50_000
# Each import is at most this many copies of the real history, so that the last one's rate is that of the full size.
COPIES_A_FILE = 12
READS = 3
SHOWN = 15
# Below this many milliseconds a difference is noise.
NOISE = 5
MEMORY_MIB = 300


class Growing:
    def __init__(self, folder):
        self.folder, self.timer = folder, Timer()
        self.work = Work(self.timer)
        self.case_id = self.work.add_large_things()
        self.browser = self.timer.client()
        self.browser.force_login(staff_with("owner"))
        # By command: seconds, peak MiB, and the events or rows that it went through.
        self.costs = {}

    def run(self, name, units, *arguments):
        self.costs[name] = (*cost(*arguments), units)

    def grow_to(self, size):
        real, added, file = real_history.facts(), size - tree.size(), self.folder / "input"
        post_ids = [fact["aggregate_id"] for fact in real if fact["event_type"] == "post.created"]
        # Staff's work adds about three in a hundred.
        copies, posts = max(1, round(0.97 * added / len(real))), []
        for start in reversed(range(0, copies, COPIES_A_FILE)):
            history = real_history.lines(number := min(COPIES_A_FILE, copies - start)).getvalue()
            file.write_bytes(history)
            self.run("import_events", number * len(real), "import_events", file)
            copy = json.loads(history.partition(b"\n")[0])["aggregate_id"].rpartition("-")[2]
            posts += [f"{post_id}-{copy}" for post_id in post_ids]
        write_decisions(file, rows := added // EVENTS_A_PAST_DECISION)
        self.run("import_decisions", rows, "import_decisions", file, "--date-order", "day-first", "--time-zone", "UTC")
        self.work.background()
        self.work.decide_cases(added // EVENTS_A_CASE, posts)
        for _ in range(added // EVENTS_A_ROUND):
            self.work.one_of_everything()
        sql("VACUUM ANALYZE")

    def time_calls(self):
        for _ in range(SAMPLES):
            self.work.one_of_everything()
        found = [*reads.rest(self.work.ann), *reads.admin(self.browser), *reads.large(self.case_id)]
        for _ in range(READS):
            for path, query, self.browser.note in found:
                assert self.browser.get(path, query).status_code < 500, (path, query)
        self.browser.note = ""
        return self.timer.take()

    def run_commands(self):
        size, bundle, backup = tree.size(), self.folder / "bundle", self.folder / "backup"
        self.run("verify", size, "verify")
        sql("TRUNCATE content_post, content_thread, identity_member")
        self.run("replay", size, "replay")
        self.run("transparency_report", size, "transparency_report", "--year", 2015, self.folder / f"report-{size}")
        self.run("export_events", size, "export_events", bundle)
        self.run("verify --bundle", size, "verify", "--bundle", bundle, "--key", keyring.signer().verifier)
        bundle.unlink()
        self.run("backup", size, "backup", backup, "--keys", self.folder / f"{size}.keys")
        backup.unlink()


def gibibytes():
    return sql("SELECT pg_database_size(current_database())")[0][0] / 2**30


@benchmark
def scale():
    stages = []
    with tempfile.TemporaryDirectory() as folder:
        ledger = Growing(Path(folder))
        for size in SIZES:
            ledger.grow_to(size)
            times = ledger.time_calls()
            report(f"At {tree.size():,} events", f"{gibibytes():.2f} GiB")
            ledger.run_commands()
            stages.append((times, dict(ledger.costs)))
            _report_stage(*stages[-1])
        ledger.run("archive", tree.size(), "archive", "--before", "2999-01-01")
    _report_stage({}, {"archive": ledger.costs["archive"]})
    report("After archiving", f"{gibibytes():.2f} GiB")
    if len(stages) > 1:
        _report_growth(*stages[-2:])
    timed = {name.partition("?")[0].replace("api/v1/", "") for name in stages[-1][0]}
    untimed = [
        f"{method} {path[8:]}"
        for method, path in reads.operations()
        if f"{method} {reads.starred(path[8:])}" not in timed
    ]
    report("Not timed here", ", ".join(untimed))


def _report_stage(times, costs):
    for name, (seconds, peak, units) in costs.items():
        report(f"  {name}", f"{seconds:.1f} s, {units / seconds:,.0f} a second, {peak:.0f} MiB")
    if times:
        report(f"  The median of {len(times)} calls", f"{statistics.median(times.values()):.1f} ms")
    for name in sorted(times, key=times.get, reverse=True)[:SHOWN]:
        report(f"  {name}", f"{times[name]:.0f} ms")


def _report_growth(before, after):
    (small, few), (large, many) = before, after
    ratios = {name: large[name] / small[name] for name in small.keys() & large.keys()}
    grown = sorted((name for name in ratios if ratios[name] > 1.5 and large[name] > small[name] + NOISE), key=large.get)
    for name in grown:
        report(f"  {name}", f"{small[name]:.0f} ms, then {large[name]:.0f} ms")
    figure = f"median {statistics.median(ratios.values()):.2f}x; {len(grown)} of {len(ratios)} grew more"
    report(f"Calls at {SIZES[-1]:,} events against {SIZES[-2]:,}", figure, target="1.5x", met=not grown)
    for name, (seconds, peak, units) in many.items():
        slower, larger = seconds / units / (few[name][0] / few[name][2]), peak / few[name][1]
        met = max(slower, larger) <= 1.5 and peak < MEMORY_MIB
        report(f"  {name}", f"{slower:.2f}x the time for each, {larger:.2f}x the memory", target="1.5x", met=met)
