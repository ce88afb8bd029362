"""Deciding a case, and opening it again when the decision is undone."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import cast

from ledger import db, entities, erasure
from ledger.aggregates import Aggregate
from ledger.errors import Invalid, InvalidTransition, VersionConflict
from ledger.formats.ids import new_id, required
from ledger.identity import merges
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from moderation import events, reasons
from moderation.models import Action, Case, Note, Report, Resolution, Suspension, verdict
from moderation.models.cases import is_automation
from moderation.queries import disputes, queue, targets, urgency
from moderation.queries.targets import Target
from moderation.services import actions, reversals, rules, suspensions
from moderation.services.reports import points_of

SUSPEND = "suspend"
# What a decision on a case can hold.
MEASURES = ("hide", "restore", "lock", "warn", SUSPEND)
# A resolution is kept in the clear and for good, so it is a label and not a sentence.
LABEL = re.compile(r"\w[\w .:-]{0,49}")


@unit_of_work
def add_note(*, case_id: str, text: str) -> Note:
    case = entities.get(Case, case_id)
    return record_steps(WorkflowEvent(new_id(), events.NoteAdded(case.id, case.user_id, required(text, "text"))))


def record_reading(shown: Iterable[Aggregate], *, case_id: str | None, appeal_id: str | None = None) -> None:
    """It is no step of the case, so that it makes nobody's open form stale."""
    ids = defaultdict(set)
    for state in shown:
        ids[state.aggregate_type].add(state.id)
    record_steps(
        WorkflowEvent(
            new_id(), events.PrivateContentRead(case_id, appeal_id, {name: sorted(ids[name]) for name in ids})
        )
    )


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
    names = [case.target]
    if "lock" in measures:
        # Take the thread's guards together with the target's. Taken in two steps, they could deadlock.
        names += [subject.name for subject in measures_for(targets.find(*names[0]), measures).values()]
    is_cleared = verdict(resolution) == Resolution.DISMISSED and not automated
    undone = undone_by_dismissal(case.id) if is_cleared else []
    exclusively = bool({"lock", SUSPEND} & set(measures)) or reversals.frees_writers(undone)
    reported, *_ = targets.lock([*names, *(one.target for one in undone)], exclusively=exclusively)
    possible = measures_for(reported, measures)
    if impossible := [measure for measure in measures if measure not in possible]:
        raise Invalid(f"This case offers nothing to {impossible[0]}.", field="actions")
    subjects = targets.lock([possible[measure].name for measure in measures])
    case = lock_open(case_id)
    if expected_version not in (None, case.version):
        raise VersionConflict(
            "The case has changed since you read it.", field="expected_version", current_version=case.version
        )
    targets.require_unchanged(reported, expected_target_version, "expected_target_version")
    if is_cleared and undone_by_dismissal(case.id) != undone:
        raise db.LostRace
    reversals.undo(undone, reasons.SENTENCES["restored"])
    moment, steps = context.now(), []
    if why:
        wanted = [pair for pair in zip(measures, subjects, strict=True) if pair[0] != SUSPEND]
        steps = actions.taking(wanted, why, cases={subject.name: case for subject in subjects})
        if SUSPEND in measures:
            steps.append(suspensions.suspending(str(reported.user_id), why, moment, valid_to, case=case))
    elif reason and erasure.unless_erased(case.user_id, reason):
        # With no measure there is no statement of reasons to hold it.
        add_note(case_id=case.id, text=reason)
    record_steps(*steps, *closing([case], resolution, steps, moment, automated=automated), at=moment)
    return entities.get(Case, case.id)


def undone_by_dismissal(case_id: str) -> list[Action | Suspension]:
    """What automations decided in the case. Whether the content stays hidden is the moderator's to say."""
    return [
        one
        for one in disputes.decisions_in([case_id])
        if is_automation(one.decided_by)
        and not (one.revoked_at if isinstance(one, Suspension) else one.reversed_at or one.action == "hide")
    ]


def closing(
    cases: Sequence[Case], resolution: str, decided: Sequence[WorkflowEvent], at: datetime, *, automated: bool = False
) -> list[WorkflowEvent]:
    """Build the events that resolve cases and their reports. The caller has locked the targets and the cases."""
    decision_ids = defaultdict(list)
    for step in decided:
        if isinstance(step.payload, events.Decided):
            decision_ids[step.payload.case_id].append(step.aggregate_id)
    steps = [
        WorkflowEvent(case.id, events.CaseResolved(resolution, decision_ids[case.id], automated)) for case in cases
    ]
    reports = entities.where(Report.in_case, [case.id for case in cases])
    return steps + [
        WorkflowEvent(one.id, events.ReportResolved(*_names(one, one.case_id), resolution, at)) for one in reports
    ]


def reopen(case_ids: Collection[str], *, appeal_id: str | None = None) -> list[Report]:
    """Open decided cases again, and give their reports. The caller has locked the targets.

    A target has one open case, so one that was opened since is merged into the earlier.
    """
    decided = [case for case in entities.lock_all((Case, case_id) for case_id in case_ids) if case.resolved_at]
    newer = queue.lock_open_on(case.target for case in decided)
    reports = defaultdict(list)
    for report in entities.where(Report.in_case, [case.id for case in (*decided, *newer.values())]):
        reports[report.case_id].append(report)
    orders = defaultdict(list)
    for order in urgency.open_orders(case.target for case in decided):
        orders[order.target].append(order)
    steps = []
    for case in decided:
        merged = newer.get(case.target)
        escalated = bool(merged and merged.escalated)
        holder = (
            merged if merged and (escalated or merged.assigned_moderator_user_id) else case
        ).assigned_moderator_user_id
        steps.append(WorkflowEvent(case.id, events.CaseReopened(holder, appeal_id, escalated)))
        steps += [
            WorkflowEvent(one.id, events.ReportReopened(*_names(one, case.id), appeal_id, holder))
            for one in reports[case.id]
        ]
        if merged:
            steps.append(WorkflowEvent(merged.id, events.CaseMerged(case.id)))
            counted = {report.reporter_id for report in reports[case.id]}
            for report in reports[merged.id]:
                points = 0 if report.reporter_id in counted else points_of(merges.accounts(report.reporter_id))
                steps.append(WorkflowEvent(report.id, events.ReportMoved(*_names(report, case.id), holder)))
                joined = events.CaseJoined(report.id, points, cast(events.Source, report.source), report.category)
                steps.append(WorkflowEvent(case.id, joined, actor_id=report.reporter_id))
        causes, its_orders = {*case.urgency, *(merged.urgency if merged else ())}, orders[case.target]
        if causes or its_orders:
            steps.append(WorkflowEvent(case.id, urgency.of(causes, its_orders)))
    record_steps(*steps)
    return [report for case in decided for report in reports[case.id]]


def _names(report: Report, case_id: str | None) -> tuple[str, str, str, str | None]:
    return report.id, report.target_type, report.target_id, case_id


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
    if set(measures) - {"restore"} and verdict(resolution) == Resolution.DISMISSED:
        raise Invalid("A dismissal takes no action but `restore`.", field="actions")
    if {"hide", "restore"} <= set(measures):
        raise Invalid("Cannot both hide and restore.", field="actions")
    if valid_to and SUSPEND not in measures:
        raise Invalid("Is only for a suspension.", field="valid_to")
    return [measure for measure in MEASURES if measure in measures]


def lock_open(case_id: str, *, anyones: bool = False) -> Case:
    case = entities.lock(Case, case_id)
    if case.status == Case.Status.RESOLVED:
        raise InvalidTransition(f"The case was already decided: its resolution was “{case.resolution}”.")
    if not anyones and (holder := case.assigned_moderator_user_id) not in (None, context.actor()):
        raise InvalidTransition(
            "Another moderator holds this case. Take it over first.", assigned_moderator_user_id=holder
        )
    return case
