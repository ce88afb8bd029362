"""Appeals against an action, a suspension or a report that was closed with no action."""

from collections.abc import Sequence
from datetime import UTC, datetime, time
from typing import cast

from ledger import entities, erasure
from ledger.errors import Forbidden, Invalid, InvalidTransition, NotFound
from ledger.formats import times
from ledger.formats.ids import checked_id, checked_member_id, new_id, required
from ledger.identity import merges
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from ledger.runtime.conf import options
from moderation import events
from moderation.models import Action, Appeal, Batch, Case, Report, Resolution, Suspension, verdict
from moderation.queries import disputes, standing, targets
from moderation.queries.standing import Standing
from moderation.services import bulk, cases, reversals

Contested = Action | Suspension | Report
WINDOW_MONTHS = 6
OUTCOMES = {"upheld": events.AppealUpheld, "overturned": events.AppealOverturned}


@unit_of_work
def file_appeal(*, decision_id: str, appellant_id: str, statement: str) -> Appeal:
    appellant_id = checked_member_id(appellant_id, "appellant_id")
    statement = required(statement, "statement")
    decision = contested(decision_id)
    decision = entities.lock(type(decision), decision.id)
    if appellant_of(decision) not in merges.accounts(appellant_id):
        raise Invalid("Only the member whom the decision concerns can appeal it.", field="appellant_id")
    if why_not := why_not_appealable(decision, latest_appeal(decision.id), _standing_of(decision)):
        raise InvalidTransition(why_not, field="decision_id")
    appeal_id = new_id()
    filed = events.AppealFiled(appeal_id, decision.id, decision.aggregate_type, appellant_id, statement)
    return record_steps(WorkflowEvent(appeal_id, filed, f"appeal.filed:{appeal_id}", actor_id=appellant_id))


@unit_of_work
def decide_appeal(*, appeal_id: str, outcome: str, reason: str, all_measures: bool = False) -> Appeal:
    """`upheld` lets the decision stand. `overturned` undoes it and, with `all_measures`, what was decided with it."""
    if outcome not in OUTCOMES:
        raise Invalid(f"Must be one of: {', '.join(OUTCOMES)}.", field="outcome")
    reason, appeal = required(reason), entities.get(Appeal, appeal_id)
    decision = contested(appeal.decision_id)
    decision, *others = _lock_for_undoing([decision, *(decided_with(decision) if all_measures else ())])
    appeal = entities.lock(Appeal, appeal_id)
    if appeal.status != Appeal.Status.PENDING:
        raise InvalidTransition(f"The appeal was already decided: the decision was {appeal.status}.")
    if not may_decide(context.actor(), decision):
        raise Forbidden("You took this decision, so another moderator decides the appeal.")
    if outcome == Appeal.Status.UPHELD and (undone := undone_how(decision, _standing_of(decision))):
        raise InvalidTransition(f"{undone} It cannot be upheld.", field="outcome")
    record_steps(_answer(appeal, outcome, reason))
    if outcome == Appeal.Status.OVERTURNED:
        undone_ids = [one.id for one in _undo([decision, *others], reason, appeal.id)]
        appeals = entities.lock_all((Appeal, one.id) for one in entities.where(Appeal.against, undone_ids))
        record_steps(
            *(_answer(one, outcome, reason_code="settled") for one in appeals if one.status == Appeal.Status.PENDING)
        )
        batch = (
            entities.find(Batch, batch_id) if all_measures and (batch_id := getattr(decision, "batch_id", "")) else None
        )
        # All of a spam removal is against one member, so nothing of it is left.
        if batch and batch.user_id and batch.status == Action.Status.ACTIVE:
            bulk.reverse(batch_id=batch.id, reason=reason)
    return entities.get(Appeal, appeal_id)


def decided_with(decision: Contested) -> list[Action | Suspension]:
    """The other measures against the same member that were taken at once, in the same case or bulk action."""
    if isinstance(decision, Report):
        return []
    found: list[Action | Suspension]
    if batch_id := decision.batch_id:
        found = [*entities.where(Suspension.in_batch, [batch_id]), *entities.where(Action.in_batch, [batch_id])]
    else:
        found = disputes.decisions_in([decision.case_id] if decision.case_id else [])
    same = (decision.created_at, decision.user_id)
    return [one for one in found if (one.created_at, one.user_id) == same and one.id != decision.id]


def is_outdated(appeal: Appeal, decision: Contested) -> bool:
    """Whether its report was reopened and closed again since. That is a new decision."""
    return bool(isinstance(decision, Report) and decision.resolved_at and decision.resolved_at > appeal.created_at)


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


def undone_how(decision: Contested, now: Standing | None) -> str | None:
    """In a sentence, if somebody has undone it. A suspension that ran out was served, and not undone."""
    if isinstance(decision, Report):
        return None if decision.resolved_at else "The report is not closed."
    noun = "action" if isinstance(decision, Action) else "suspension"
    return f"The {noun} was already {now.status}." if now and now.ended_at else None


def why_not_appealable(decision: Contested, appeal: Appeal | None, now: Standing | None) -> str | None:
    if isinstance(decision, Action) and not decision.is_sanction:
        return "The action restricts nobody, so there is nothing to appeal."
    if not isinstance(decision, Report) and decision.external_id:
        return "It was decided elsewhere, so it cannot be appealed here."
    if undone := undone_how(decision, now):
        return undone
    if isinstance(decision, Report) and _led_to_a_sanction(decision):
        return "The report led to action, so there is nothing to appeal."
    if appeal and not is_outdated(appeal, decision):
        return "The decision has already been appealed."
    return "The six months for an appeal are over." if context.now() > deadline(decision) else None


def may_decide(moderator_id: str, decision: Contested) -> bool:
    return options.team_of_one or moderator_id != decision.decided_by


def _standing_of(decision: Contested) -> Standing | None:
    return None if isinstance(decision, Report) else standing.for_a_rule(decision)


def _led_to_a_sanction(report: Report) -> bool:
    """Whether one stood in its case when it was closed. A dismissal can be appealed all the same."""
    if verdict(report.resolution) == Resolution.DISMISSED or not (closed_at := report.resolved_at):
        return False
    taken = [one for one in disputes.decisions_in([str(report.case_id)]) if one.is_sanction]
    return any(now.ended_at is None or now.ended_at > closed_at for now in standing.of(taken).values())


def _answer(appeal: Appeal, outcome: str, reason: str | None = None, **code: str) -> WorkflowEvent:
    names = (appeal.id, appeal.decision_id, appeal.decision_type, appeal.appellant_id)
    decided = OUTCOMES[outcome](*names, erasure.unless_erased(appeal.appellant_id, reason), **code)
    return WorkflowEvent(appeal.id, decided, f"appeal.{outcome}:{appeal.id}")


def _lock_for_undoing(decisions: list[Contested]) -> list[Contested]:
    measures = [one for one in decisions if not isinstance(one, Report)]
    targets.lock([one.target for one in decisions], exclusively=reversals.frees_writers(measures))
    # A case is locked before its reports.
    entities.lock_all((Case, one.case_id) for one in decisions if isinstance(one, Report) and one.case_id)
    return entities.lock_all((type(one), one.id) for one in decisions)


def _undo(decisions: list[Contested], reason: str, appeal_id: str) -> Sequence[Contested]:
    """Gives all that it undid. One reporter's success reopens the case for all of them."""
    if isinstance(report := decisions[0], Report):
        return cases.reopen([str(report.case_id)], appeal_id=appeal_id)
    reversals.undo([one for one in decisions if not isinstance(one, Report)], reason, appeal_id=appeal_id)
    return decisions
