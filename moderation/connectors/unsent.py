"""Decisions that never went out, because there was no connection. They stand, and are listed for a person.

They are not sent unasked: they may be old, and nobody was told what cannot be undone there.
"""

from collections.abc import Sequence

from django.db.models import Exists, OuterRef

from ledger import entities
from moderation.connectors import enforcements, queries
from moderation.connectors.models import Connection, Enforcement
from moderation.connectors.queries import Decision
from moderation.models import Action, Suspension

TEXT = "It was not sent, since there was no connection. Choose Try again to send it."


def list_all(connection: Connection) -> None:
    """For a connection that was deleted, and is added again."""
    done = Enforcement.objects.filter(
        decision_id=OuterRef("id"), status=Enforcement.Status.ENFORCED, updated_at__gte=OuterRef("updated_at")
    )
    prefix = connection.ours("")
    for found in (
        Action.objects.filter(action__in=Action.Kind.values, target_id__startswith=prefix),
        Suspension.objects.filter(user_id__startswith=prefix),
    ):
        for one in found.filter(~Exists(done), external_id=None):
            list_latest(connection, [one] if one.action == "warn" else queries.decisions_on(one.target, one.action))


def list_latest(connection: Connection, decisions: Sequence[Decision]) -> bool:
    """List the step that left their target as it is, if it never went out. Gives whether it did so."""
    since = max((one.created_at for one in decisions if one.external_id), default=None)
    steps = [(step, one) for one in decisions for step in queries.steps_of(one)]
    for step, decision in sorted(steps, key=lambda pair: pair[0].created_at, reverse=True):
        if since and step.created_at < since:
            break
        undoing, target = step.event_type in queries.UNDOING, queries.target_of(decision)
        kind, sent = enforcements.kind_of(decision, undoing), entities.find(Enforcement, step.event_id)
        asked = sent or Enforcement(kind=kind, target_type=target[0], target_id=target[1], decision_id=decision.id)
        if not enforcements.is_called_for(asked):
            continue
        is_dropped = not sent or (sent.closed_as == "needless" and sent.status != Enforcement.Status.ENFORCED)
        if queries.is_for(connection, step) or not is_dropped:
            break
        if not sent:
            about = {"user_id": decision.user_id, "decision_id": decision.id, "undoing": undoing}
            enforcements.request(connection, step.event_id, kind, target, **about)
        enforcements.leave_to_a_person(step.event_id, TEXT)
        return True
    return False
