"""Recording a match and, for a live automation, taking its measures through moderation's own services."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from ledger import entities, erasure
from ledger.aggregates import Aggregate
from ledger.formats.ids import new_id
from ledger.identity.events import USER
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from moderation.automation import brakes, events, findings, subjects
from moderation.automation.language import SANCTIONED, Measure
from moderation.automation.models import Automation, Match
from moderation.automation.subjects import Subject
from moderation.events import Decided
from moderation.models import Action, Case, Report
from moderation.queries import queue, targets
from moderation.queries.targets import Target
from moderation.services import actions, cases, reports, rules, suspensions

REPORT = {"do": "report"}


def record_match(automation: Automation, subject: Subject, held: list[int]) -> None:
    match = events.AutomationMatched(
        automation_id=automation.id,
        automation_version=automation.definition_version,
        event_id=subject.event.event_id,
        position=subject.position,
        happened_at=subject.at,
        target_type=subject.name[0],
        target_id=subject.name[1],
        target_version=subject.state.version,
        user_id=subject.member_id,
        conditions=held,
        outcome="watched",
    )
    with context.acting(actor_id=automation.actor_id):
        _record(automation, subject, match)


def holds_off_writers(automation: Automation) -> bool:
    """Whether its acts take the guards of the member and the thread exclusively."""
    return any(measure["do"] in ("lock", cases.SUSPEND) for measure in automation.then or ())


def lock_targets(automations: Sequence[Automation], subject: Subject) -> Target:
    """Lock all that these would act on, in one call, and give what was judged."""
    wants_lock = any(measure["do"] == "lock" for automation in automations for measure in automation.then or ())
    above = cases.measures_for(targets.find(*subject.name), ["lock"]) if wants_lock else {}
    names = [subject.name, *(each.name for each in above.values())]
    return targets.lock(names, exclusively=any(map(holds_off_writers, automations)))[0]


@unit_of_work
def _record(judged_by: Automation, subject: Subject, match: events.AutomationMatched) -> None:
    # An operator can move a subscriber back, and the event then comes again.
    if entities.where(Match.of_event, [(judged_by.id, match.event_id)]):
        return
    if judged_by.status == Automation.Status.LIVE:
        match.decision_ids, match.report_id, match.slot = [], None, None
        match.outcome = _act(judged_by, subject, match)
    record_steps(WorkflowEvent(new_id(), match))


def _act(judged_by: Automation, subject: Subject, match: events.AutomationMatched) -> events.Outcome:
    target = lock_targets([judged_by], subject)
    brakes.hold(judged_by.id)
    is_current = entities.head(events.AUTOMATION, judged_by.id).version == judged_by.version
    automation = judged_by if is_current else entities.get(Automation, judged_by.id)
    if automation.status != Automation.Status.LIVE or automation.since != judged_by.since:
        return "braked" if automation.status == Automation.Status.BRAKED else "watched"
    match.automation_version = automation.definition_version
    earlier = entities.where(Match.acted_on, [(automation.id, *target.name)])
    if subject.trigger == SANCTIONED:
        # A hide and a warning that were decided together are one occasion.
        if any(one.happened_at == subject.at for one in earlier):
            return "repeated"
    elif _same_text_at(target, _decisions_of_people(target)):
        return "decided"
    elif _same_text_in(target, (one.target_version for one in earlier)):
        return "repeated"
    report, decisions = _useful(automation, subject, target)
    if not (report or decisions):
        return "needless"
    if brakes.stop_if_unsafe(automation, subject):
        return "braked"
    if not (slot := brakes.free_slot(automation)):
        return "capped"
    # The report comes first, so that the decisions belong to its case.
    match.slot, match.report_id = slot, _report(automation, report, target, match.conditions) if report else None
    match.decision_ids = _decide(automation, decisions, target, match.conditions) if decisions else []
    return "acted"


def _decisions_of_people(target: Target) -> list[datetime]:
    """When people decided anything about it, here or elsewhere."""
    taken = entities.where(Action.on_target, [target.name])
    moments = [None if one.automated else one.created_at for one in taken] + [one.reversed_at for one in taken]
    moments += [case.resolved_at for case in entities.where(Case.on_target, [target.name]) if not case.merged_into]
    return [moment for moment in moments if moment]


def _same_text_at(target: Target, moments: Iterable[datetime]) -> bool:
    if target.state is None:
        return any(True for _ in moments)
    # A decision from elsewhere can be dated before the ledger first saw the content.
    since = {max(moment, target.state.created_at) for moment in moments}
    return any(_is_same(target, entities.from_events(type(target.state), target.id, until=at)) for at in since)


def _same_text_in(target: Target, versions: Iterable[int]) -> bool:
    return any(
        version == target.version
        or (version and _is_same(target, entities.from_events(type(target.state), target.id, version=version)))
        for version in set(versions)
    )


def _is_same(target: Target, then: Aggregate | None) -> bool:
    return bool(then and subjects.text_of(then).plain.split() == subjects.text_of(target.state).plain.split())


def _useful(automation: Automation, subject: Subject, target: Target) -> tuple[Measure | None, list[Measure]]:
    """Its report and its decisions, as far as they would change something."""
    if erasure.erased_among([target.user_id]) or (target.type != USER and target.text is None):
        return None, []
    listed: list[Measure] = automation.then or []
    report = next((measure for measure in listed if measure["do"] == "report"), None)
    decisions = [measure for measure in listed if measure is not report and _changes_something(measure["do"], target)]
    has_changed = subject.state.version and not (
        _is_same(target, subject.state) and target.user_id == subject.member_id
    )
    if has_changed and subject.trigger != SANCTIONED:
        # What matched is no longer there, so a person decides.
        report, decisions = report or (REPORT if decisions else None), []
    case = queue.open_on([target.name]).get(target.name)
    if not case and (decisions[1:] or any(measure["do"] in ("hide", "lock") for measure in decisions)):
        report = report or REPORT
    if case and any(one.reporter_id == automation.actor_id for one in entities.where(Report.in_case, [case.id])):
        report = None
    return report, decisions


def _changes_something(do: str, target: Target) -> bool:
    if not (acted_on := cases.measures_for(target, [do]).get(do)):
        return False
    if do == cases.SUSPEND:
        return not suspensions.is_suspended(str(target.user_id), context.now())
    return actions.why_needless(do, acted_on) is None


def _report(automation: Automation, measure: Measure, target: Target, held: list[int]) -> str:
    reason, found = measure.get("reason") or str(automation.name), findings.as_recorded(automation, held)
    return reports.file_for_automation(target.name, automation.actor_id, reason, found).id


def _decide(automation: Automation, measures: list[Measure], target: Target, held: list[int]) -> list[str]:
    """At one moment and in one case, so that they share a mail, and an appeal can undo them all."""
    moment, case, steps = context.now(), queue.open_on([target.name]).get(target.name), []
    for measure in measures:
        do, reason = measure["do"], findings.as_recorded(automation, held, measure.get("reason"))
        why = rules.grounds(reason, measure.get("rule"), automated=True)
        if do == cases.SUSPEND:
            until = moment + timedelta(hours=measure["hours"])
            steps.append(suspensions.suspending(str(target.user_id), why, moment, until, case=case))
        else:
            # A thread that is locked for a reply concerns the reply's author, whom the reply's case names.
            acted_on = cases.measures_for(target, [do])[do]
            steps += actions.taking([(do, acted_on)], why, cases={acted_on.name: case} if case else {})
    record_steps(*steps, at=moment)
    return [step.aggregate_id for step in steps if isinstance(step.payload, Decided)]
