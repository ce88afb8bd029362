"""Undoing decisions of several kinds together."""

from collections.abc import Sequence

from ledger import entities
from moderation.models import Action, Suspension
from moderation.services import actions, suspensions


def frees_writers(decisions: Sequence[Action | Suspension]) -> bool:
    """If so, their targets are locked exclusively."""
    return any(isinstance(one, Suspension) or actions.changes_locking(one.action) for one in decisions)


def undo(decisions: Sequence[Action | Suspension], reason: str, *, appeal_id: str | None = None) -> None:
    """Those that are not undone yet. The caller has locked their targets."""
    for kind in Action.SANCTIONS:
        if of_kind := [one for one in decisions if isinstance(one, Action) and one.action == kind]:
            actions.reverse_all(of_kind, reason, appeal_id=appeal_id)
    for one in entities.lock_all((Suspension, one.id) for one in decisions if isinstance(one, Suspension)):
        # Even one that has run out is revoked, so that it leaves the member's record.
        if not one.revoked_at:
            suspensions.record_revocation(one, reason, appeal_id=appeal_id)
