"""What became of decisions on their platforms."""

from collections.abc import Collection, Sequence
from datetime import datetime

from ledger import entities, reading
from ledger.entities import Name
from ledger.formats.envelope import StoredEvent
from ledger.identity.events import USER
from ledger.runtime import context
from moderation.connectors import links
from moderation.connectors.models import Connection, Enforcement
from moderation.models import Action, Suspension

Decision = Action | Suspension
# Each of these gets an enforcement, and none is recorded for a decision that came from the platform.
DECIDING = ("moderation_action.taken", "user.suspended")
UNDOING = ("moderation_action.reversed", "user.suspension_revoked", "user.suspension_expired")
LIFTED_BY = {"hide": "restore", "lock": "unlock", "suspend": "unsuspend"}
Status = Enforcement.Status


def target_of(decision: Decision) -> Name:
    return (USER, decision.user_id or "") if decision.action == Action.Kind.WARN else decision.target


def undone_at(decision: Decision) -> datetime | None:
    return decision.revoked_at if isinstance(decision, Suspension) else decision.reversed_at


def decisions_on(target: Name, kind: str) -> list[Decision]:
    """Those of this kind, and of its opposite."""
    (kinds,) = [pair for pair in LIFTED_BY.items() if kind in pair]
    taken = [one for one in entities.where(Action.on_target, [target]) if one.action in kinds]
    return [*taken, *(entities.where(Suspension.of_member, [target[1]]) if "suspend" in kinds else ())]


def steps_of(decision: Decision) -> list[StoredEvent]:
    """Its events that call for an enforcement."""
    history = reading.history(decision.aggregate_type, decision.id)
    return [event.stored for event in history if event.stored.event_type in (*DECIDING, *UNDOING)]


def is_for(connection: Connection, event: StoredEvent) -> bool:
    """Imported decisions, and those from before the connection, are never sent."""
    is_ours = event.origin is None and event.recorded_by != context.IMPORTED
    return is_ours and event.created_at >= connection.connected_at


def enforcements_of(decision: Decision) -> list[Enforcement]:
    """The oldest first."""
    found = entities.where(Enforcement.on_target, [target_of(decision)]) if ":" in target_of(decision)[1] else []
    return [one for one in found if one.decision_id == decision.id]


def status_of(decision: Decision) -> str | None:
    """Of its latest step, which is its undoing once it has one. None if nothing is sent for it."""
    connection = links.connection_of(target_of(decision)[1])
    if connection and _unrequested(connection, decision):
        return Status.PENDING.value
    steps = enforcements_of(decision)
    sent = [one.status for one in steps if one.status != Status.DROPPED]
    # Undoing what never took effect succeeds at once, and must not make the decision look enforced.
    if sent and sent[-1] == Status.ENFORCED and not steps[0].undoing:
        return None if steps[0].status == Status.DROPPED else steps[0].status
    return sent[-1] if sent else None


def is_settled(
    connection: Connection, target: Name, kinds: Collection[str], decisions: Sequence[Decision], moment: datetime
) -> bool:
    """Whether the platform had carried out all of these decisions by then. Until it has, it is bound to differ."""
    # In this order, an enforcement that is requested meanwhile is seen by one or the other.
    if any(_unrequested(connection, one) for one in decisions):
        return False
    sent = [one for one in entities.where(Enforcement.on_target, [target]) if one.kind in kinds]
    return not any(one.is_outstanding or one.updated_at >= moment for one in sent)


def _unrequested(connection: Connection, decision: Decision) -> bool:
    """Whether it has a step that the subscriber has yet to get."""
    ran_out = isinstance(decision, Suspension) and decision.status_at(context.now()) == Suspension.Status.EXPIRED
    if ran_out and not getattr(decision, "expiry_recorded", True):
        return True
    steps = {step.event_id for step in steps_of(decision) if is_for(connection, step)}
    return steps != entities.existing(Enforcement.aggregate_type, steps)
