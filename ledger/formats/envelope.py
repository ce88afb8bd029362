"""An event as it is stored, and the bytes that its audit hash covers. See docs/reference/format.md."""

from datetime import datetime
from hashlib import sha256

import msgspec

NO_HASH = bytes(32)
_encode = msgspec.json.Encoder().encode


class StoredEvent(msgspec.Struct, gc=False):
    """A row of `ledger_events`, with its position if it is sealed. Personal fields are ciphertext."""

    event_id: str
    fork_id: str
    aggregate_type: str
    aggregate_id: str
    event_type: str
    schema_version: int
    occurred_at: datetime
    created_at: datetime
    actor_id: str | None
    subject_id: str | None
    idempotency_key: str | None
    correlation_id: str | None
    causation_id: str | None
    app_version: str
    recorded_by: str
    # Canonical JSON: where an imported event came from.
    origin: str | None
    payload: bytes
    metadata: bytes | None
    stream: bytes
    aggregate_version: int
    previous_hash: bytes
    audit_hash: bytes
    position: int | None = None


COLUMNS = StoredEvent.__struct_fields__[:-1]
_ENVELOPE_FIELDS = COLUMNS.index("payload")


def envelope_bytes(event: StoredEvent) -> bytes:
    return _encode(msgspec.structs.astuple(event)[:_ENVELOPE_FIELDS])


def content_bytes(event: StoredEvent) -> bytes:
    """All that is hashed after the event's place in its chain."""
    metadata_hash = NO_HASH if event.metadata is None else sha256(event.metadata).digest()
    return sha256(event.payload).digest() + metadata_hash + envelope_bytes(event)


def chain_hash(previous_hash: bytes, version: int, content: bytes) -> bytes:
    return sha256(previous_hash + version.to_bytes(8, signed=True) + content).digest()


def audit_hash(event: StoredEvent) -> bytes:
    """The hash that the event's columns give, to compare with the one stored."""
    return chain_hash(event.previous_hash, event.aggregate_version, content_bytes(event))
