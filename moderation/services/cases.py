"""Working a case. Each step is one event on the case and one on each of its reports."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime

from ledger import entities, erasure
from ledger.errors import Invalid, InvalidTransition, VersionConflict
from ledger.formats.ids import new_id, required
from ledger.identity.models import Staff, Token
from ledger.payloads import Payload
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from moderation import events, permissions
from moderation.models import Case, Note, Report, Resolution, verdict
from moderation.queries import queue, targets
from moderation.queries.targets import Target
from moderation.services import actions, rules, suspensions

SUSPEND = "suspend"
# What a decision on a case can hold.
MEASURES = ("hide", "lock", "warn", SUSPEND)
CANDIDATES = 20
# A resolution is kept in the clear and for good, so it is a label and not a sentence.
LABEL = re.compile(r"\w[\w .:-]{0,49}")
# Builds one report's event from the four `ReportStep` fields, and whether it is the case's first report.
ForReport = Callable[[tuple[str, str, str, str], bool], Payload]


@unit_of_work
def assign(*, case_id: str, assigned_moderator_user_id: str | None = None, takeover: bool = False) -> Case:
    """Assign a case, by default to the caller. Only its current moderator may, unless this is a takeover."""
    moderator_id = _moderator(assigned_moderator_user_id) or context.actor()
    case = _lock_open(case_id, anyones=takeover)
    if case.assigned_moderator_user_id == moderator_id:
        raise InvalidTransition("The case is already assigned to that moderator.")
    return _assign(case, moderator_id)


@unit_of_work
def release(*, case_id: str) -> Case:
    case = _lock_open(case_id)
    if (holder := case.assigned_moderator_user_id) is None:
        raise InvalidTransition("The case is not assigned to anybody.")
    return _step(case, events.CaseReleased(), lambda names, leads: events.ReportReleased(*names, holder))


@unit_of_work
def escalate(*, case_id: str, assigned_moderator_user_id: str | None = None, note: str | None = None) -> Case:
    """Ask for a second opinion, of one moderator or of any."""
    moderator_id = _moderator(assigned_moderator_user_id)
    case = _lock_open(case_id)
    if case.escalated and case.assigned_moderator_user_id == moderator_id:
        raise InvalidTransition("The case is already escalated.")
    if note and erasure.unless_erased(case.user_id, note):
        add_note(case_id=case_id, text=note)
    return _step(
        case,
        events.CaseEscalated(moderator_id),
        lambda names, leads: events.ReportEscalated(*names, moderator_id, leads),
    )


@unit_of_work
def add_note(*, case_id: str, text: str) -> Note:
    case = entities.get(Case, case_id)
    return record_steps(WorkflowEvent(new_id(), events.NoteAdded(case.id, case.user_id, required(text, "text"))))


def take_next(*, after: str | None = None) -> Case | None:
    """Assign the top unclaimed case to the caller. `after` names a case to go on from, instead of the top."""
    passed = entities.get(Case, after, field="after") if after else None
    while candidates := list(queue.following(queue.waiting(), passed)[:CANDIDATES]):
        for passed in candidates:
            if case := _take_if_waiting(passed.id):
                return case
    return None


@unit_of_work
def _take_if_waiting(case_id: str) -> Case | None:
    case = entities.lock_or_none(Case, case_id)
    return _assign(case, context.actor()) if case and case.status == Case.Status.OPEN and not case.escalated else None


@unit_of_work
def resolve(
    *,
    case_id: str,
    resolution: str,
    measures: Sequence[str] = (),
    reason: str | None = None,
    rule: str | None = None,
    valid_to: datetime | None = None,
    automated: bool = False,
    expected_version: int | None = None,
    expected_target_version: int | None = None,
) -> Case:
    """Close the case and all its reports, and take the measures, all or none."""
    measures = _checked(resolution, measures, valid_to)
    why = rules.grounds(reason, rule, automated) if measures else None
    case = entities.get(Case, case_id)
    names = [(case.target_type, case.target_id)]
    if "lock" in measures:
        # Take the thread's guards together with the target's. Taken in two steps, they could deadlock.
        names += [subject.name for subject in measures_for(targets.find(*names[0]), measures).values()]
    reported, *_ = targets.lock(names, exclusively=bool({"lock", SUSPEND} & set(measures)))
    possible = measures_for(reported, measures)
    if impossible := [measure for measure in measures if measure not in possible]:
        raise Invalid(f"This case offers nothing to {impossible[0]}.", field="actions")
    subjects = targets.lock([possible[measure].name for measure in measures])
    case = _lock_open(case_id)
    _check_fresh("case", case.version, expected_version, "expected_version")
    _check_fresh(reported.noun, reported.version, expected_target_version, "expected_target_version")
    moment, steps = context.now(), []
    if why:
        wanted = [pair for pair in zip(measures, subjects, strict=True) if pair[0] != SUSPEND]
        steps = actions.taking(wanted, why, cases={subject.name: case for subject in subjects})
        if SUSPEND in measures:
            steps.append(suspensions.suspending(str(reported.user_id), why, moment, valid_to, case_id=case.id))
    elif reason and erasure.unless_erased(case.user_id, reason):
        # With no measure there is no statement of reasons to hold it.
        add_note(case_id=case.id, text=reason)
    record_steps(*steps, *closing(case, resolution, steps, moment), at=moment)
    return entities.get(Case, case.id)


def closing(case: Case, resolution: str, decided: Sequence[WorkflowEvent], at: datetime) -> list[WorkflowEvent]:
    """Build the events that resolve a case and its reports. The caller has locked the target and the case."""
    decision_ids = [step.aggregate_id for step in decided if isinstance(step.payload, events.Decided)]
    return _steps(
        case,
        events.CaseResolved(resolution, decision_ids),
        lambda names, leads: events.ReportResolved(*names, resolution, at),
    )


def measures_for(reported: Target, among: Sequence[str] = MEASURES) -> dict[str, Target]:
    """The measures that a case on this target offers, and what each would act on."""
    offered = {measure: _subject(measure, reported) for measure in among}
    return {measure: target for measure, target in offered.items() if target and targets.exists(target)}


def _subject(measure: str, reported: Target) -> Target | None:
    """What a measure would act on: the reported target, or else its nearest ancestor that allows the measure."""
    if measure not in actions.SETS:
        return reported if reported.user_id else None
    if actions.applies(measure, reported.type):
        return reported
    above = map(targets.of, entities.ancestors(reported.state)) if reported.state else ()
    return next((target for target in above if actions.applies(measure, target.type)), None)


def case_of(report_id: str) -> str:
    report = entities.get(Report, report_id)
    if report.case_id is None:
        raise InvalidTransition("The report is in no case, because its reporter was muted.")
    return report.case_id


def _checked(resolution: str, measures: Sequence[str], valid_to: datetime | None) -> list[str]:
    if not LABEL.fullmatch(resolution):
        raise Invalid(
            "Must be upheld, dismissed or another label of up to 50 letters. Put an explanation in `reason`.",
            field="resolution",
        )
    if not set(measures) <= set(MEASURES):
        raise Invalid(f"Each must be one of: {', '.join(MEASURES)}.", field="actions")
    if measures and verdict(resolution) == Resolution.DISMISSED:
        raise Invalid("A dismissal takes no action.", field="actions")
    if valid_to and SUSPEND not in measures:
        raise Invalid("Is only for a suspension.", field="valid_to")
    return [measure for measure in MEASURES if measure in measures]


def _check_fresh(noun: str, version: int, expected: int | None, field: str) -> None:
    if expected not in (None, version):
        raise VersionConflict(f"The {noun} has changed since you read it.", field=field, current_version=version)


def _moderator(moderator_id: str | None) -> str | None:
    if moderator_id:
        account = entities.find(Token if moderator_id.startswith("token:") else Staff, moderator_id)
        if not (account and account.has_perm(permissions.WORK_CASES)):  # type: ignore[attr-defined]
            raise Invalid("Is not an account or a token that may work cases.", field="assigned_moderator_user_id")
    return moderator_id or None


def _lock_open(case_id: str, *, anyones: bool = False) -> Case:
    case = entities.lock(Case, case_id)
    if case.status == Case.Status.RESOLVED:
        raise InvalidTransition(f"The case was already decided: its resolution was “{case.resolution}”.")
    if not anyones and (holder := case.assigned_moderator_user_id) not in (None, context.actor()):
        raise InvalidTransition(
            "Another moderator holds this case. Take it over first.", assigned_moderator_user_id=holder
        )
    return case


def _assign(case: Case, moderator_id: str) -> Case:
    holder = case.assigned_moderator_user_id
    return _step(
        case,
        events.CaseAssigned(moderator_id, taken_from=None if holder == context.actor() else holder),
        lambda names, leads: events.ReportAssigned(*names, moderator_id, leads),
    )


def _step(case: Case, step: Payload, for_report: ForReport) -> Case:
    return record_steps(*_steps(case, step, for_report))


def _steps(case: Case, step: Payload, for_report: ForReport) -> list[WorkflowEvent]:
    each = [
        WorkflowEvent(report.id, for_report((report.id, case.target_type, case.target_id, case.id), number == 0))
        for number, report in enumerate(entities.where(Report.in_case, [case.id]))
    ]
    return [WorkflowEvent(case.id, step), *each]
