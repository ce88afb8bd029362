"""Writing a report's texts, and making it."""

from contextlib import suppress
from typing import Any

from ledger import entities
from ledger.errors import Invalid
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.log import backlog
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from moderation.transparency import events
from moderation.transparency.models import YearlyReport
from moderation.transparency.report.year import Year, checked, checkpoint_of

JOB = "transparency_report"
DISPUTE_OUTCOMES = ("disputes_upheld", "disputes_partly_reversed", "disputes_reversed", "disputes_omitted")


@unit_of_work
def write(*, year: int, **texts: Any) -> YearlyReport:
    """Replace all of the year's texts."""
    if sum(texts.get(name) or 0 for name in DISPUTE_OUTCOMES) > (texts.get("disputes") or 0):
        raise Invalid("Must be at least the sum of the disputes' outcomes.", field="disputes")
    given = {name: str(value) for name, value in texts.items() if value not in (None, "")}
    return record_steps(WorkflowEvent(str(checked(year)), events.YearlyReportWritten(given)))


def start(*, year: int, tree_size: int | None = None) -> Job:
    if tree_size is not None:
        checkpoint_of(tree_size)
    return jobs.start(JOB, year=checked(year), tree_size=tree_size)


def so_far(year: int) -> Year:
    """With what was recorded a moment ago, unless the relay is behind."""
    checked(year)
    with suppress(backlog.NotSealedYet):
        backlog.wait()
    return Year(year)


@unit_of_work
def note_as_made(year: Year) -> None:
    report = entities.lock_or_none(YearlyReport, str(year.number))
    if not report or year.checkpoint.size not in report.tree_sizes:
        record_steps(WorkflowEvent(str(year.number), events.YearlyReportMade(year.checkpoint.size)))
