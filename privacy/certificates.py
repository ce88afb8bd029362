"""The signed certificate of a completed erasure."""

from typing import Any, cast

from django.db.models import Max, Q

from ledger import canonical, entities, folding, reading
from ledger.backup import shelf
from ledger.errors import InvalidTransition, Unavailable
from ledger.keys import keyring
from ledger.log import relay, tree
from ledger.models import DataKey
from ledger.scrub import history
from privacy.events import ErasureCompleted
from privacy.models import Deletion

# Keeps the signature from passing for a checkpoint's or a receipt's.
FIRST_LINE = "modledger erasure certificate v1"


def certificate(request_id: str) -> dict[str, Any]:
    # Folded afresh: a changed state row must not get a signature.
    head = entities.head_of(Deletion.aggregate_type, request_id)
    deletion = cast(Deletion, folding.fold_to(head, head.version))
    if deletion.completion_event_id is None:
        raise InvalidTransition(f"The request is {deletion.status}. Only a completed one has a certificate.")
    event = reading.stored_event(deletion.completion_event_id)
    if event.position is None:
        relay.seal_batch()
        event = reading.stored_event(event.event_id)
    if event.position is None:
        raise Unavailable("The completion is not sealed yet. Try again.")
    statement = {
        "request_id": deletion.id,
        "resource_type": deletion.resource_type,
        "resource_id": deletion.resource_id,
        "received_at": deletion.received_at,
        "requested_by": deletion.requested_by,
        "approved_at": deletion.decided_at,
        "approved_by": deletion.decided_by,
        "completed_at": deletion.ended_at,
        "keys_destroyed": deletion.erased,
        **_what_remains(deletion, reading.opened([event])[0].data),
        "event_id": event.event_id,
        "audit_hash": event.audit_hash.hex(),
        "position": event.position,
    }
    signer = keyring.signer()
    return statement | {
        "note": signer.note(f"{FIRST_LINE}\n{canonical.encode(statement).decode()}\n"),
        "verifier_key": str(signer.verifier),
        "proof": tree.proof_document(event.position),
    }


def _what_remains(deletion: Deletion, completed: ErasureCompleted) -> dict[str, Any]:
    """As of now, so a certificate that is fetched after the scrub says more."""
    resource = deletion.resource
    keys = resource.keys() | DataKey.objects.filter(owner=resource.dossier)
    # Reasons that were given about it later are not this request's.
    destroyed_at = keys.filter(Q(erased_at__lte=deletion.ended_at) | ~Q(owner=resource.dossier)).aggregate(
        at=Max("erased_at")
    )["at"]
    # With no key destroyed, nothing was ever there to clear.
    clearance = history.clearance(destroyed_at) if destroyed_at else history.Clearance({}, [], [])
    expires_at, elsewhere = shelf.made_before(destroyed_at) if destroyed_at else (None, 0)
    counted = completed.unencrypted_events
    return clearance._asdict() | {
        "backups_expire_at": expires_at,
        "backups_out_of_reach": elsewhere,
        "unencrypted_events": resource.unencrypted_events() if counted is None else counted,
    }
