"""Filing reports, gathering them into cases, and muting reporters."""

from collections import Counter
from datetime import datetime

from ledger import entities, erasure
from ledger.entities import Name
from ledger.errors import Invalid, InvalidTransition, LedgerError
from ledger.formats.ids import checked_member_id, new_id, required
from ledger.identity import merges, rate_limits
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.registry import Fields
from ledger.runtime import context
from ledger.runtime.conf import options
from moderation import events
from moderation.content import snapshots
from moderation.models import Case, Report, Reporter, Resolution, verdict
from moderation.queries import queue, targets
from moderation.queries.targets import Target

MOST_POINTS = 20
REPORTS_WEIGHED = 50


def file_report(
    *,
    target_type: str,
    target_id: str,
    reporter_id: str,
    reason: str,
    details: str | None = None,
    occurred_at: datetime | None = None,
    content: Fields | None = None,
    content_occurred_at: datetime | None = None,
    rate_limited: bool = True,
) -> Report:
    """File a report. If the reporter has an open one on the target, give that, with `repeated` set.

    With `content`, the target is recorded in the same transaction, or brought up to date.
    """
    reporter_id, reason = checked_member_id(reporter_id, "reporter_id"), required(reason)
    if content is None and content_occurred_at:
        raise Invalid("Is only for a report with `content`.", field="content_occurred_at")
    name = targets.get(target_type, target_id).name if content is None else targets.name_of(target_type, target_id)
    if rate_limited:
        rate_limits.hit("reports", reporter_id, limit=options.reports_per_minute, seconds=60, about=reporter_id)
    with context.as_of(occurred_at or context.now()):
        return _file(name, reporter_id, reason, details or None, content, content_occurred_at)


@unit_of_work
def _file(
    name: Name, reporter_id: str, reason: str, details: str | None, content: Fields | None, written_at: datetime | None
) -> Report:
    if content is not None:
        _record_evidence(name, content, written_at)
    (target,) = targets.lock([name])
    accounts = merges.accounts(reporter_id)
    # Under the target's lock, no other case can open or close meanwhile.
    found, muted = queue.open_on([name]).get(name), bool(mutes_of(accounts))
    case = found and entities.lock(Case, found.id)
    theirs = entities.where(Report.by_reporter_on, [(each, *name) for each in accounts])
    # Once they are unmuted, a report that they filed while muted does not make this one a duplicate.
    if earlier := [one for one in theirs if not one.resolved_at and (muted or one.case_id)]:
        blocked = events.ReportDuplicateBlocked(earlier[0].id, *name, earlier[0].case_id, earlier[0].id)
        report = record_steps(WorkflowEvent(earlier[0].id, blocked, actor_id=reporter_id))
        report.repeated = True
        return report
    report_id = new_id()
    joining = [] if muted else _join(target, case, report_id, reporter_id, accounts)
    created = events.ReportCreated(
        report_id=report_id,
        target_type=target.type,
        target_id=target.id,
        case_id=joining[0].aggregate_id if joining else None,
        reporter_id=reporter_id,
        target_version=target.version,
        reason=reason,
        details=details,
        assigned_moderator_user_id=case.assigned_moderator_user_id if case and joining else None,
        target_kind=target.kind,
    )
    return record_steps(
        WorkflowEvent(report_id, created, f"report.created:{report_id}", actor_id=reporter_id), *joining
    )


def _record_evidence(name: Name, content: Fields, written_at: datetime | None) -> None:
    try:
        snapshots.catch_up(*name, content, at=context.now(), created_at=written_at or context.now())
    except LedgerError as error:
        error.field, error.index = error.field and error.field.replace("payload", "content", 1), None
        raise


def _join(
    target: Target, case: Case | None, report_id: str, reporter_id: str, accounts: list[str]
) -> list[WorkflowEvent]:
    """The case's events for one more report, opening the case if there is none."""
    case_id = case.id if case else new_id()
    opening = [] if case else [events.CaseOpened(target.type, target.id, target.version, target.user_id, target.kind)]
    joined = events.CaseJoined(report_id, points_of(accounts))
    return [WorkflowEvent(case_id, step, actor_id=reporter_id) for step in (*opening, joined)]


def points_of(accounts: list[str]) -> int:
    """The priority that their report adds: 1 to 20, by the share of their latest reports upheld. A newcomer gets 10."""
    latest = Report.objects.filter(reporter_id__in=accounts).order_by("-id")[:REPORTS_WEIGHED]
    outcomes = Counter(map(verdict, latest.values_list("resolution", flat=True)))
    upheld, dismissed = outcomes[Resolution.UPHELD], outcomes[Resolution.DISMISSED]
    return max(1, round(MOST_POINTS * (upheld + 1) / (upheld + dismissed + 2)))


def mutes_of(accounts: list[str]) -> list[Reporter]:
    found = entities.find_all((events.REPORTER, each) for each in accounts).values()
    return [reporter for reporter in found if isinstance(reporter, Reporter) and reporter.muted]


@unit_of_work
def mute(*, user_id: str, reason: str) -> Reporter:
    user_id, reason = checked_member_id(user_id, "user_id"), required(reason)
    reporter = entities.lock_or_none(Reporter, user_id)
    if reporter and reporter.muted:
        raise InvalidTransition("The reporter is already muted.")
    return record_steps(WorkflowEvent(user_id, events.ReporterMuted(user_id, erasure.unless_erased(user_id, reason))))


@unit_of_work
def unmute(*, user_id: str) -> Reporter:
    reporter = entities.lock_or_none(Reporter, user_id)
    if not (reporter and reporter.muted):
        raise InvalidTransition("The reporter is not muted.")
    return record_steps(WorkflowEvent(user_id, events.ReporterUnmuted(user_id)))
