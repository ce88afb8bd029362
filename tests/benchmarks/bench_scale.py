"""One ledger at each of the sizes in `SIZES`: the time of all that users call, and each command's memory."""

import json
import os
import statistics
import tempfile
from pathlib import Path

from django.test import override_settings

from ledger.keys import keyring
from ledger.log import relay, tree
from tests.benchmarks import real_history
from tests.benchmarks.bench_decisions import write_decisions
from tests.benchmarks.commands import cost
from tests.benchmarks.measure import benchmark, report
from tests.benchmarks.scale import connections, reads, transparency
from tests.benchmarks.scale.rare_work import RareWork
from tests.benchmarks.scale.timer import SAMPLES, Timer
from tests.benchmarks.scale.work import Work
from tests.support.accounts import staff_with
from tests.support.database import sql
from tests.support.receiver import LOOPBACK

SIZES = [int(size) for size in os.environ.get("SIZES", "100000,1000000").split(",")]
EVENTS_A_CASE, EVENTS_A_PAST_DECISION, EVENTS_A_ROUND = 500, 200, 50_000
# Each import is at most this many copies of the real history, so that the last one's rate is that of the full size.
COPIES_A_FILE = 12
READS = 3
# How many of the slowest calls are listed at each size.
SHOWN = int(os.environ.get("SHOWN", "15"))
# Below this many milliseconds a difference is noise.
NOISE = 5
MEMORY_MIB = 300


class Growing:
    def __init__(self, folder):
        self.folder, self.timer = folder, Timer()
        self.work = Work(self.timer)
        self.case_id = self.work.add_large_things()
        # With a timer of its own, so that its preparations do not count as samples of the everyday calls.
        self.rare = RareWork(Timer())
        self.browser = self.timer.client()
        self.browser.force_login(staff_with("owner"))
        # By command, at the size before: the seconds for each event or row, and the peak MiB.
        self.costs = {}

    def run(self, name, units, *arguments):
        seconds, peak = cost(*arguments)
        report(f"  {name}", f"{seconds:.1f} s, {units / seconds:,.0f} a second, {peak:.0f} MiB")
        if before := self.costs.get(name):
            slower, larger = seconds / units / before[0], peak / before[1]
            met = max(slower, larger) <= 1.5 and peak < MEMORY_MIB
            report(f"  {name}", f"{slower:.2f}x the time for each, {larger:.2f}x the memory", target="1.5x", met=met)
        self.costs[name] = seconds / units, peak

    def grow_to(self, size):
        real, added, file = real_history.facts(), size - tree.size(), self.folder / "input"
        post_ids = [fact["aggregate_id"] for fact in real if fact["event_type"] == "post.created"]
        # Staff's work adds about three in a hundred.
        copies, posts = max(1, round(0.97 * added / len(real))), []
        for start in reversed(range(0, copies, COPIES_A_FILE)):
            history = real_history.lines(number := min(COPIES_A_FILE, copies - start)).getvalue()
            file.write_bytes(history)
            if start:
                cost("import_events", file)
            else:
                self.run("import_events", number * len(real), "import_events", file)
            copy = json.loads(history.partition(b"\n")[0])["aggregate_id"].rpartition("-")[2]
            posts += [f"{post_id}-{copy}" for post_id in post_ids]
        write_decisions(file, rows := added // EVENTS_A_PAST_DECISION)
        self.run("import_decisions", rows, "import_decisions", file, "--date-order", "day-first", "--time-zone", "UTC")
        self.work.background()
        with transparency.sending(self.rare):
            self.work.decide_cases(added // EVENTS_A_CASE, posts)
        for _ in range(added // EVENTS_A_ROUND):
            self.work.one_of_everything()
        sql("VACUUM ANALYZE")

    def time_calls(self):
        for _ in range(SAMPLES):
            self.rare.one_of_everything()
        # One report is carried out, to be downloaded.
        transparency.start_report(self.rare)
        self.rare.background()
        # The everyday work comes last, so that the rows that are read, the newest, are everyday ones.
        with connections.paused(self.rare):
            for _ in range(SAMPLES):
                self.work.one_of_everything()
            with self.rare.with_rows():
                self._read()
        return self.rare.timer.take() | self.timer.take()

    def _read(self):
        found = [*reads.rest(self.work.ann), *reads.admin(self.browser), *reads.large(self.case_id)]
        for _ in range(READS):
            for path, query, self.browser.note in found:
                # Some reads are recorded, and others wait for the relay.
                relay.seal()
                assert self.browser.get(path, query).status_code < 500, (path, query)
        self.browser.note = ""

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
    with tempfile.TemporaryDirectory() as folder, override_settings(MODLEDGER_WEBHOOK_NETWORKS=[LOOPBACK]):
        ledger, before = Growing(Path(folder)), None
        for size in SIZES:
            report("Growing to", f"{size:,} events")
            ledger.grow_to(size)
            report(f"At {tree.size():,} events", f"{gibibytes():.2f} GiB")
            _report_calls(times := ledger.time_calls())
            if before:
                _report_growth(*before, size, times)
            before = size, times
            ledger.run_commands()
        ledger.run("archive", tree.size(), "archive", "--before", "2999-01-01")
    report("After archiving", f"{gibibytes():.2f} GiB")


def _report_calls(times):
    report(f"  The median of {len(times)} calls", f"{statistics.median(times.values()):.1f} ms")
    for name in sorted(times, key=times.get, reverse=True)[:SHOWN]:
        report(f"  {name}", f"{times[name]:.0f} ms")
    timed = {name.partition("?")[0] for name in times}
    untimed = [
        f"{method} {path}" for method, path in reads.operations() if f"{method} {reads.starred(path[1:])}" not in timed
    ]
    report("  REST operations not timed", ", ".join(untimed) or "none", target="none", met=not untimed)


def _report_growth(few, small, many, large):
    ratios = {name: large[name] / small[name] for name in small.keys() & large.keys()}
    grown = sorted((name for name in ratios if ratios[name] > 1.5 and large[name] > small[name] + NOISE), key=large.get)
    for name in grown:
        report(f"  {name}", f"{small[name]:.0f} ms, then {large[name]:.0f} ms")
    figure = f"median {statistics.median(ratios.values()):.2f}x; {len(grown)} of {len(ratios)} grew more"
    report(f"Calls at {many:,} events against {few:,}", figure, target="1.5x", met=not grown)
