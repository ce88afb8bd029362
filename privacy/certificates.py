"""The signed certificate of a completed erasure."""

from typing import Any, cast

from ledger import canonical, entities, folding, reading
from ledger.errors import InvalidTransition, Unavailable
from ledger.keys import keyring
from ledger.log import relay, tree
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
