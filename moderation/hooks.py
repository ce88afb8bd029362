"""What other apps ask of moderation."""

from ledger import aggregates, entities
from ledger.aggregates import Aggregate
from ledger.entities import Name
from moderation.models import Action, Appeal, Case
from moderation.services import actions


@aggregates.on_withheld.register
def record_hide(state: Aggregate, reason: str, automated: bool) -> None:
    """A quarantine is a hide too, so that the member gets a statement of reasons, and can appeal."""
    actions.take_action(
        action="hide", target_type=state.aggregate_type, target_id=state.id, reason=reason, automated=automated
    )


@aggregates.on_given_back.register
def reverse_hide(action_id: str, reason: str) -> None:
    actions.reverse_all([entities.get(Action, action_id)], reason)


@aggregates.case_checks.register
def has_a_case(names: list[Name]) -> bool:
    decisions = [action.id for action in entities.where(Action.on_target, names)]
    return bool(entities.where(Case.on_target, names) or entities.where(Appeal.against, decisions))
