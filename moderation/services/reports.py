"""Filing reports, and gathering them into cases."""

from collections import Counter
from datetime import datetime

from msgspec.structs import replace

from ledger import entities
from ledger.entities import Name
from ledger.errors import Invalid, LedgerError
from ledger.formats.ids import checked_member_id, new_id, required
from ledger.identity import merges, rate_limits
from ledger.payloads import Payload
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.registry import Fields
from ledger.runtime import context
from ledger.runtime.conf import options
from moderation import categories, events
from moderation.content import snapshots
from moderation.content.snapshots import Seen
from moderation.models import Case, Report, Resolution, verdict
from moderation.queries import queue, targets, urgency
from moderation.queries.targets import Target
from moderation.services import reporters, rules

MOST_POINTS = 20
REPORTS_WEIGHED = 50
FIRST_YEAR = 2000


def file_report(
    *,
    target_type: str,
    target_id: str,
    reporter_id: str,
    reason: str,
    details: str | None = None,
    category: str | None = None,
    source: events.Source = "report",
    occurred_at: datetime | None = None,
    content: Fields | None = None,
    content_occurred_at: datetime | None = None,
    rate_limited: bool = True,
) -> Report:
    """File a report. If the reporter has an open one on the target, give that, with `repeated` set.

    With `content`, the target is recorded in the same transaction, or brought up to date.
    """
    reporter_id, reason = checked_member_id(reporter_id, "reporter_id"), required(reason)
    category = categories.checked(category) if category else rules.category_named_by(reason)
    refuse_if_ancient(occurred_at, "occurred_at")
    if content is None and content_occurred_at:
        raise Invalid("Is only for a report with `content`.", field="content_occurred_at")
    name = targets.get(target_type, target_id).name if content is None else targets.name_of(target_type, target_id)
    if rate_limited:
        rate_limits.hit("reports", reporter_id, limit=options.reports_per_minute, seconds=60, about=reporter_id)
    with context.as_of(occurred_at or context.now()):
        new = events.ReportCreated(new_id(), *name, None, reporter_id, 0, reason, details or None)
        new.source, new.category = source, category
        return _file(new, content, content_occurred_at)


def file_for_automation(name: Name, actor_id: str, reason: str, details: str) -> Report:
    """An automation reports under its own id, which no member can have."""
    new = events.ReportCreated(new_id(), *name, None, actor_id, 0, reason, details)
    return _file(replace(new, category=rules.category_named_by(reason)), None, None)


@unit_of_work
def _file(asked: events.ReportCreated, content: Fields | None, written_at: datetime | None) -> Report:
    name = (asked.target_type, asked.target_id)
    brought = None if content is None else record_evidence(name, content, written_at)
    (target,) = targets.lock([name])
    seen = brought or _seen_now(target)
    accounts, in_danger = merges.accounts(asked.reporter_id), asked.category in categories.DANGERS
    case, muted = queue.lock_open_on([name]).get(name), not in_danger and bool(reporters.mutes_of(accounts))
    source = "trusted_flagger" if reporters.is_trusted(accounts, asked.category) else asked.source
    theirs = entities.where(Report.by_reporter_on, [(each, *name) for each in accounts])
    # Once they are unmuted, a report that they filed while muted does not make this one a duplicate.
    earlier = [one for one in theirs if not one.resolved_at and (muted or one.case_id)]
    # Nor does any earlier one, if they have only now seen a danger.
    if repeats := [one for one in earlier if not in_danger or one.category in categories.DANGERS]:
        blocked = events.ReportDuplicateBlocked(repeats[0].id, *name, repeats[0].case_id, repeats[0].id)
        report = record_steps(WorkflowEvent(repeats[0].id, blocked, actor_id=asked.reporter_id))
        report.repeated = True
        return report
    created, steps = replace(asked, target_kind=target.kind, source=source), []
    created.target_version, created.target_as_of = seen
    if not muted:
        created.case_id, opening = case_for(target, case, seen)
        created.assigned_moderator_user_id = case.assigned_moderator_user_id if case else None
        joined = events.CaseJoined(asked.report_id, 0 if earlier else points_of(accounts), source, asked.category)
        causes = {*(["danger"] if in_danger else []), *({source} & {"trusted_flagger"})}
        raised = _raising(name, case, causes)
        steps = [
            WorkflowEvent(created.case_id, step, actor_id=asked.reporter_id) for step in (*opening, joined, *raised)
        ]
    key = f"report.created:{asked.report_id}"
    return record_steps(WorkflowEvent(asked.report_id, created, key, actor_id=asked.reporter_id), *steps)


def record_evidence(name: Name, content: Fields, written_at: datetime | None) -> Seen:
    try:
        return snapshots.catch_up(*name, content, at=context.now(), created_at=written_at or context.now())
    except LedgerError as error:
        error.field, error.index = error.field and error.field.replace("payload", "content", 1), None
        raise


def _seen_now(target: Target) -> Seen:
    """A report that arrives late is about the text of its own time."""
    is_late = target.state and target.state.created_at <= context.now() < target.state.updated_at
    return Seen(target.version, context.now() if is_late else None)


def refuse_if_ancient(moment: datetime | None, field: str) -> None:
    """A mistyped year would put the case ahead of all others for good."""
    if moment and moment.year < FIRST_YEAR:
        raise Invalid(f"Cannot be before {FIRST_YEAR}. Check the year.", field=field)


def case_for(target: Target, case: Case | None, seen: Seen) -> tuple[str, list[Payload]]:
    """The id of its open case, and the event that opens one if it has none."""
    if case:
        return case.id, []
    return new_id(), [events.CaseOpened(*target.name, seen.version, target.user_id, target.kind, seen.as_of)]


def _raising(name: Name, case: Case | None, causes: set[str]) -> list[Payload]:
    if case and causes <= set(case.urgency):
        return []
    raised = urgency.of({*causes, *(case.urgency if case else ())}, urgency.open_orders([name]))
    return [raised] if raised.urgency else []


def points_of(accounts: list[str]) -> int:
    """The priority that their report adds: 1 to 20, by the share of their latest reports upheld. A newcomer gets 10."""
    latest = Report.objects.filter(reporter_id__in=accounts).order_by("-id")[:REPORTS_WEIGHED]
    outcomes = Counter(map(verdict, latest.values_list("resolution", flat=True)))
    upheld, dismissed = outcomes[Resolution.UPHELD], outcomes[Resolution.DISMISSED]
    return max(1, round(MOST_POINTS * (upheld + 1) / (upheld + dismissed + 2)))
