"""The yearly report against a full replay. `EVENTS=100000` in the environment runs it on a smaller ledger."""

import os
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from ledger.formats import limits
from ledger.formats.ids import new_id
from ledger.jobs import services as jobs
from ledger.log import relay, tree
from ledger.recorder import WorkflowEvent, record_steps
from moderation import events
from moderation.services import bulk
from tests.benchmarks.generated_history import write_history
from tests.benchmarks.measure import benchmark, report
from tests.support.accounts import as_operator
from tests.support.database import sql
from tests.support.operations import command

# A reported post that is hidden brings 7 events, so about 7% of the ledger is moderation.
EVENTS_PER_CASE, CASE_EVENTS = 100, 7


@benchmark
def transparency_report():
    size = int(os.environ.get("EVENTS", "1000000"))
    cases = size // EVENTS_PER_CASE
    with tempfile.TemporaryDirectory() as folder:
        write_history(history := Path(folder, "history.jsonl"), size - CASE_EVENTS * cases)
        command("import_events", history)
        for numbers in limits.in_pages(range(cases), most=500):
            _report_and_hide([f"p{20 * n + 7}" for n in numbers])
        relay.seal()
        sql("ANALYZE")
        counting = _seconds(command, "transparency_report", "--year", datetime.now(UTC).year, folder)
        assert f",TOTAL,,{cases},0,{cases}," in Path(folder, "4_notices.csv").read_text()
    replaying = _seconds(jobs.run_here, "replay")
    figures = (
        f"{counting:.1f} s over {tree.size():,} events; a full replay {replaying:.1f} s: {counting / replaying:.3f}x"
    )
    report("The yearly report", figures, target="under 0.1x", met=counting < replaying / 10)


@as_operator()
def _report_and_hide(post_ids):
    steps = []
    for post_id in post_ids:
        report_id, case_id = new_id(), new_id()
        steps += [
            WorkflowEvent(
                report_id, events.ReportCreated(report_id, "post", post_id, case_id, "u1", 1, "spam", source="notice")
            ),
            WorkflowEvent(case_id, events.CaseOpened("post", post_id, 1, "u0")),
            WorkflowEvent(case_id, events.CaseJoined(report_id, 10, "notice")),
        ]
    record_steps(*steps)
    bulk.apply(action="hide", target_type="post", target_ids=post_ids, reason="Adverts", close_cases=True)


def _seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started
