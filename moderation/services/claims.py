"""Who has a case: taking it, handing it on, and giving it back. A step is an event on the case and on each report."""

from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef

from ledger import entities, erasure
from ledger.errors import Invalid, InvalidTransition
from ledger.identity.models import Staff, Token
from ledger.jobs import services as jobs
from ledger.payloads import Payload
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from ledger.runtime.conf import options
from moderation import events, permissions
from moderation.models import Case, Note, Report
from moderation.queries import queue
from moderation.services.cases import add_note, lock_open

CANDIDATES = 20
# A step records this many reports' events at once, and leaves the rest to a job.
REPORTS_AT_ONCE = 20
REPORTS_JOB, JOB_REPORTS = "case_reports", 500


@unit_of_work
def assign(*, case_id: str, assigned_moderator_user_id: str | None = None, takeover: bool = False) -> Case:
    """Assign a case, by default to the caller. Only its current moderator may, unless this is a takeover."""
    moderator_id = _moderator(assigned_moderator_user_id) or context.actor()
    case = lock_open(case_id, anyones=takeover)
    if case.assigned_moderator_user_id == moderator_id:
        raise InvalidTransition("The case is already assigned to that moderator.")
    return _assign(case, moderator_id)


@unit_of_work
def release(*, case_id: str) -> Case:
    case = lock_open(case_id)
    if (holder := case.assigned_moderator_user_id) is None:
        raise InvalidTransition("The case is not assigned to anybody.")
    return _step(case, events.CaseReleased(), "released", holder)


@unit_of_work
def escalate(*, case_id: str, assigned_moderator_user_id: str | None = None, note: str | None = None) -> Case:
    """Ask for a second opinion, of one moderator or of any."""
    moderator_id = _moderator(assigned_moderator_user_id)
    case = lock_open(case_id)
    if case.escalated and case.assigned_moderator_user_id == moderator_id:
        raise InvalidTransition("The case is already escalated.")
    if note and erasure.unless_erased(case.user_id, note):
        add_note(case_id=case_id, text=note)
    return _step(case, events.CaseEscalated(moderator_id), "escalated", moderator_id)


def take_next(*, after: str | None = None, own_first: bool = False) -> Case | None:
    """Assign the top unclaimed case to the caller. `after` names a case to go on from, instead of the top."""
    passed = entities.get(Case, after, field="after") if after else None
    if own_first:
        # One query, so that a decision with nothing after it costs no more.
        tops = (
            queue.undecided()
            .filter(assigned_moderator_user_id=context.actor())[:1]
            .union(queue.waiting()[:1], all=True)
        )
        top = min(tops, key=lambda case: not case.assigned_moderator_user_id, default=None)
        if top is None or top.assigned_moderator_user_id:
            return top
    while candidates := list(queue.following(queue.waiting(), passed)[:CANDIDATES]):
        for passed in candidates:
            if case := _take_if_waiting(passed.id):
                return case
    return None


@unit_of_work
def _take_if_waiting(case_id: str) -> Case | None:
    case = entities.lock_or_none(Case, case_id)
    return _assign(case, context.actor()) if case and case.status == Case.Status.OPEN and not case.escalated else None


def release_abandoned() -> None:
    """Give back the cases of those who may no longer work any, and those that were taken and then left alone."""
    held = queue.undecided().exclude(assigned_moderator_user_id=None).order_by()
    for holder in held.values_list("assigned_moderator_user_id", flat=True).distinct():
        theirs, cause = held.filter(assigned_moderator_user_id=holder), "departed"
        if _may_work(str(holder)):
            since, cause = context.now() - timedelta(minutes=options.claim_minutes), "expired"
            noted = Note.objects.filter(case_id=OuterRef("id"), written_by=holder, created_at__gt=since)
            theirs = theirs.filter(~Exists(noted), claimed_at__lt=since)
        for case in theirs:
            _release_unless_changed(case, cause)


@unit_of_work
def _release_unless_changed(seen: Case, cause: Any) -> None:
    if (case := entities.lock(Case, seen.id)).version == seen.version:
        _step(case, events.CaseReleased(cause), "released", case.assigned_moderator_user_id)


@unit_of_work
def tell_more_reports(*, case_id: str, step: str, moderator_id: str | None, after: str) -> str | None:
    """Record a step on the case's next reports, unless the case has moved on. Gives the last one's id."""
    case = entities.lock(Case, case_id)
    if case.resolved_at or case.assigned_moderator_user_id != (None if step == "released" else moderator_id):
        return None
    reports = [report for report in entities.where(Report.in_case, [case_id]) if report.id > after][:JOB_REPORTS]
    record_steps(*_report_steps(reports, step, moderator_id, leading=False))
    return reports[-1].id if reports else None


def _may_work(moderator_id: str) -> bool:
    account: Any = entities.find(Token if moderator_id.startswith("token:") else Staff, moderator_id)
    return bool(account and account.has_perm(permissions.WORK_CASES))


def _moderator(moderator_id: str | None) -> str | None:
    if moderator_id and not _may_work(moderator_id):
        raise Invalid("Is not an account or a token that may work cases.", field="assigned_moderator_user_id")
    return moderator_id or None


def _assign(case: Case, moderator_id: str) -> Case:
    holder = case.assigned_moderator_user_id
    assigned = events.CaseAssigned(moderator_id, taken_from=None if holder == context.actor() else holder)
    return _step(case, assigned, "assigned", moderator_id)


def _step(case: Case, payload: Payload, step: str, moderator_id: str | None) -> Case:
    if case.report_count <= REPORTS_AT_ONCE:
        reports = entities.where(Report.in_case, [case.id])
    else:
        reports = list(Report.objects.filter(case_id=case.id).order_by("id")[:REPORTS_AT_ONCE])
        after = reports[-1].id if reports else ""
        jobs.start(REPORTS_JOB, case_id=case.id, step=step, moderator_id=moderator_id, after=after)
    return record_steps(WorkflowEvent(case.id, payload), *_report_steps(reports, step, moderator_id, leading=True))


def _report_steps(reports: list[Report], step: str, moderator_id: Any, *, leading: bool) -> list[WorkflowEvent]:
    """A report that is already as the step would leave it gets no event."""
    steps: list[WorkflowEvent] = []
    for report in reports:
        names, leads = (report.id, report.target_type, report.target_id, report.case_id), leading and not steps
        if step == "escalated":
            steps.append(WorkflowEvent(report.id, events.ReportEscalated(*names, moderator_id, leads)))
        elif step == "assigned" and report.assigned_moderator_user_id != moderator_id:
            steps.append(WorkflowEvent(report.id, events.ReportAssigned(*names, moderator_id, leads)))
        elif step == "released" and report.assigned_moderator_user_id:
            steps.append(WorkflowEvent(report.id, events.ReportReleased(*names, moderator_id)))
    return steps
