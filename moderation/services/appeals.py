"""Appeals against an action, a suspension or a report's dismissal."""

from datetime import UTC, datetime, time
from typing import cast

from ledger import entities, erasure
from ledger.errors import Forbidden, Invalid, InvalidTransition, NotFound
from ledger.formats import times
from ledger.formats.ids import checked_id, checked_member_id, new_id, required
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from ledger.runtime.conf import options
from moderation import events
from moderation.models import Action, Appeal, Report, Resolution, Suspension, verdict
from moderation.queries import targets
from moderation.services import actions, reports, suspensions

Contested = Action | Suspension | Report
WINDOW_MONTHS = 6
OUTCOMES = {"upheld": events.AppealUpheld, "overturned": events.AppealOverturned}


@unit_of_work
def file_appeal(*, decision_id: str, appellant_id: str, statement: str) -> Appeal:
    appellant_id = checked_member_id(appellant_id, "appellant_id")
    statement = required(statement, "statement")
    decision = contested(decision_id)
    decision = entities.lock(type(decision), decision.id)
    if appellant_id != appellant_of(decision):
        raise Invalid("Only the member whom the decision concerns can appeal it.", field="appellant_id")
    if why_not := why_not_appealable(decision, latest_appeal(decision.id)):
        raise InvalidTransition(why_not, field="decision_id")
    appeal_id = new_id()
    filed = events.AppealFiled(appeal_id, decision.id, decision.aggregate_type, appellant_id, statement)
    return record_steps(WorkflowEvent(appeal_id, filed, f"appeal.filed:{appeal_id}", actor_id=appellant_id))


@unit_of_work
def decide_appeal(*, appeal_id: str, outcome: str, reason: str) -> Appeal:
    """`upheld` lets the decision stand. `overturned` undoes it."""
    if outcome not in OUTCOMES:
        raise Invalid(f"Must be one of: {', '.join(OUTCOMES)}.", field="outcome")
    reason, appeal = required(reason), entities.get(Appeal, appeal_id)
    decision = _lock_for_undoing(contested(appeal.decision_id))
    appeal = entities.lock(Appeal, appeal_id)
    if appeal.status != Appeal.Status.PENDING:
        raise InvalidTransition(f"The appeal was already decided: the decision was {appeal.status}.")
    if not may_decide(context.actor(), decision):
        raise Forbidden("You took this decision, so another moderator decides the appeal.")
    names = (appeal.id, appeal.decision_id, appeal.decision_type, appeal.appellant_id)
    decided = OUTCOMES[outcome](*names, erasure.unless_erased(appeal.appellant_id, reason))
    record_steps(WorkflowEvent(appeal.id, decided, f"appeal.{outcome}:{appeal.id}"))
    if outcome == Appeal.Status.OVERTURNED:
        _undo(decision, reason, appeal.id)
    return entities.get(Appeal, appeal_id)


def contested(decision_id: str) -> Contested:
    decision_id = checked_id(decision_id, "decision_id")
    for model in (Action, Suspension, Report):
        if found := entities.find(model, decision_id):
            return cast(Contested, found)
    raise NotFound("There is no action, suspension or report with this id.", field="decision_id")


def appellant_of(decision: Contested) -> str | None:
    return decision.reporter_id if isinstance(decision, Report) else decision.user_id


def latest_appeal(decision_id: str) -> Appeal | None:
    return next(reversed(entities.where(Appeal.against, [decision_id])), None)


def deadline(decision: Contested) -> datetime:
    """The end of the same day six calendar months on, or of that month's last day, in UTC."""
    resolved_at = decision.resolved_at if isinstance(decision, Report) else None
    decided_at = (resolved_at or decision.created_at).astimezone(UTC)
    return datetime.combine(times.months_after(decided_at, WINDOW_MONTHS), time.max, UTC)


def why_not_appealable(decision: Contested, appeal: Appeal | None) -> str | None:
    match decision:
        case Report() if verdict(decision.resolution) != Resolution.DISMISSED:
            return "Only a dismissed report can be appealed."
        case Action() if decision.action not in Action.SANCTIONS:
            return "The action restricts nobody, so there is nothing to appeal."
        case Action(status=Action.Status.REVERSED):
            return "The action was already reversed."
        case Suspension() if decision.revoked_at:
            return "The suspension was already revoked."
    # A report that was reopened and then dismissed again has a new decision.
    if appeal and appeal.status != Appeal.Status.OVERTURNED:
        return "The decision has already been appealed."
    return "The six months for an appeal are over." if context.now() > deadline(decision) else None


def may_decide(moderator_id: str, decision: Contested) -> bool:
    return options.team_of_one or moderator_id != decision.decided_by


def _lock_for_undoing(decision: Contested) -> Contested:
    if not isinstance(decision, Suspension):
        unlocks = isinstance(decision, Action) and actions.changes_locking(decision.action)
        targets.lock([(decision.target_type, decision.target_id)], exclusively=unlocks)
    return entities.lock(type(decision), decision.id, exclusively=isinstance(decision, Suspension))


def _undo(decision: Contested, reason: str, appeal_id: str) -> None:
    match decision:
        case Action():
            actions.reverse_all([decision], reason, appeal_id=appeal_id)
        # Even one that has run out is revoked, so that it leaves the member's record.
        case Suspension(revoked_at=None):
            suspensions.record_revocation(decision, reason, appeal_id=appeal_id)
        case Report():
            reports.reopen(decision, appeal_id=appeal_id)
