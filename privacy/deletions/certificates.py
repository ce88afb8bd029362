"""The signed certificate of a completed erasure."""

from datetime import UTC
from typing import Any

from django.db.models import Max, Q

from ledger import entities, reading, retention
from ledger.erasure import scrub_history
from ledger.errors import InvalidTransition
from ledger.formats import canonical
from ledger.formats.envelope import StoredEvent
from ledger.keys import keyring
from ledger.log import backlog, cosigned
from ledger.models import DataKey
from ledger.proofs.commitments import Statement
from privacy.deletions import counts
from privacy.events import ErasureCompleted
from privacy.models import Deletion

# Keeps the signature from passing for a checkpoint's or a receipt's.
FIRST_LINE = "modledger erasure certificate v1"


def certificate(request_id: str) -> dict[str, Any]:
    deletion, event, completed = _completion(request_id)
    position = backlog.position_of(event)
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
        "erased": completed.entities,
        **_what_remains(deletion, completed),
        "event_id": event.event_id,
        "audit_hash": event.audit_hash.hex(),
        "position": position,
    }
    signer = keyring.signer()
    return statement | {
        "note": signer.note(f"{FIRST_LINE}\n{canonical.encode(statement).decode()}\n"),
        "verifier_key": str(signer.verifier),
        "proof": cosigned.proof_document(position),
    }


def provable(request_id: str) -> Statement:
    """The words of the certificate that never change, without who filed and approved it."""
    deletion, event, completed = _completion(request_id)
    times = {"Received": deletion.received_at, "Approved": deletion.decided_at, "Completed": deletion.ended_at}
    erased = sorted(f"{counts.label_of(name)}: {count:,}" for name, count in (completed.entities or {}).items())
    words = {
        "Certificate of erasure": f"The ledger has erased the personal data of {deletion.resource}. "
        f"{deletion.resource.scope} Ids, times and event types remain.",
        "Request": deletion.id,
        **{label: f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC" for label, at in times.items() if at},
        "Erased from": "\n".join(erased) or "Nothing: the ledger held no such data, or it had been erased already.",
        "Not covered": "Backups, replicas and other copies. The certificate says what is left of those.",
    }
    if readable := _unencrypted_events(deletion, completed):
        words["Still readable"] = f"Older events that the platform stored without naming whose they were: {readable:,}"
    return Statement.impersonal(event, words)


def _completion(request_id: str) -> tuple[Deletion, StoredEvent, ErasureCompleted]:
    # Folded afresh: a changed state row must not get a signature.
    deletion = entities.found(entities.from_events(Deletion, request_id), Deletion)
    if deletion.completion_event_id is None:
        raise InvalidTransition(f"The request is {deletion.status}. Only a completed one has a certificate.")
    event = reading.stored_event(deletion.completion_event_id)
    completed: ErasureCompleted = reading.opened([event])[0].data
    if completed.entities is None:
        completed.entities = counts.erased_by(deletion.id, deletion.resource.erased_keys().iterator())
    return deletion, event, completed


def _unencrypted_events(deletion: Deletion, completed: ErasureCompleted) -> int:
    counted = completed.unencrypted_events
    return deletion.resource.unencrypted_events() if counted is None else counted


def _what_remains(deletion: Deletion, completed: ErasureCompleted) -> dict[str, Any]:
    """As of now, so a certificate that is fetched after the scrub says more."""
    resource = deletion.resource
    keys = resource.keys() | DataKey.objects.filter(owner=resource.dossier)
    # Reasons that were given about it later are not this request's.
    keys = keys.filter(Q(erased_at__lte=deletion.ended_at) | ~Q(owner=resource.dossier))
    destroyed_at = keys.aggregate(at=Max("erased_at"))["at"]
    # With no key destroyed, nothing was ever there to clear.
    clearance = scrub_history.clearance(destroyed_at) if destroyed_at else scrub_history.Clearance({}, [], [])
    backups = [find(destroyed_at) for find in retention.backups_before] if destroyed_at else []
    return clearance._asdict() | {
        "backups_expire_at": max((expires_at for expires_at, _ in backups if expires_at), default=None),
        "backups_out_of_reach": sum(elsewhere for _, elsewhere in backups),
        "unencrypted_events": _unencrypted_events(deletion, completed),
    }
