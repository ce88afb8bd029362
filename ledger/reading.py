"""Stored events opened for a reader: decrypted, upcast, and shown as far as permissions allow."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from ledger import db, registry, schema
from ledger.access import Principal
from ledger.aggregates import Fact
from ledger.errors import Damaged, FutureVersion, NotFound
from ledger.formats import canonical
from ledger.formats.envelope import StoredEvent, audit_hash
from ledger.formats.ids import as_uuid
from ledger.keys import ciphertext
from ledger.keys.vault import Vault, key_id_of
from ledger.payloads import Payload
from ledger.registry import Fields
from ledger.store import event_store, heads

SQL = db.queries(__file__, "reading")
_AS_STORED = (
    *("event_id", "position", "event_type", "aggregate_type", "aggregate_id", "aggregate_version", "fork_id"),
    *("actor_id", "subject_id", "occurred_at", "created_at", "idempotency_key", "correlation_id", "causation_id"),
    *("schema_version", "app_version", "recorded_by"),
)


class Event(msgspec.Struct):
    stored: StoredEvent
    # In the current schema version. None if it was all one subject's, and is erased.
    payload: Fields | None
    metadata: Fields | None
    # When each erased field was erased.
    erased: dict[str, datetime]
    # The fields that are None because this reader may not have them.
    withheld: Sequence[str] = ()

    @property
    def kind(self) -> registry.EventType | None:
        return registry.kind_of(self.stored.event_type, self.stored.aggregate_type)

    @property
    def data(self) -> Any:
        """The payload as its registered class, or None for the platform's own types."""
        return schema.typed(self.kind, self.payload) if self.kind and self.payload is not None else None

    def fact(self) -> Fact:
        event = self.stored
        return Fact(
            self.data, event.aggregate_version, event.event_id, event.actor_id, event.occurred_at, event.created_at
        )

    def document(self) -> dict[str, Any]:
        """The event as REST and webhooks give it."""
        document = summary(self.stored)
        if self.kind and self.stored.schema_version:
            document["schema_version"] = self.kind.version
        document |= {"payload": self.payload, "metadata": self.metadata, "erased": list(self.erased)}
        return document | {"withheld": self.withheld} if self.withheld else document

    def without(self, names: Iterable[str]) -> Self:
        """With None for these fields and for the metadata."""
        payload = self.payload or {}
        withheld = [name for name in names if payload.get(name) is not None]
        shown = self.payload and payload | dict.fromkeys(withheld)
        withheld += [] if self.metadata is None else [ciphertext.METADATA]
        return replace(self, payload=shown, metadata=None, withheld=[*self.withheld, *withheld])

    def impersonal_document(self) -> dict[str, Any]:
        """As `document`, with null for each personal field. `withheld` names them."""
        if self.stored.schema_version:
            return {"withheld": []} | self.without(self.kind.personal if self.kind else ()).document()
        # Nothing says which fields of the platform's own payloads are text.
        return replace(self, payload=None, withheld=[ciphertext.WHOLE_PAYLOAD]).without(()).document()


def summary(event: StoredEvent) -> dict[str, Any]:
    """The envelope alone, which needs no key."""
    return {name: getattr(event, name) for name in _AS_STORED} | {
        "origin": event.origin and canonical.decode(event.origin),
        "previous_hash": event.previous_hash.hex(),
        "audit_hash": event.audit_hash.hex(),
    }


def may_read(reader: Principal, event: StoredEvent) -> bool:
    return reader.has_perm(registry.read_permission(event.aggregate_type, event.event_type))


def opened(events: Sequence[StoredEvent], *, parse: bool = True) -> list[Event]:
    """Without `parse`, metadata and the platform's own payloads stay JSON. Parsed, they can take 40 times the room."""
    vault = Vault()
    try:
        vault.load(ciphertext.key_ids(events))
        return [_open(event, vault, canonical.decode if parse else msgspec.Raw) for event in events]
    except (msgspec.DecodeError, ValueError, KeyError, TypeError, AttributeError):
        for event in events:
            if audit_hash(event) != event.audit_hash:
                raise Damaged(f"The event {event.event_id} was changed. Run `modledger verify`.") from None
        raise


def stored_event(event_id: str) -> StoredEvent:
    spelled = as_uuid(event_id)
    found = event_store.by_id([spelled]).get(spelled) if spelled else None
    if found is None:
        raise NotFound("There is no such event.")
    return found


def acts_of(actor_id: str) -> Iterator[StoredEvent]:
    """An actor's events on main, oldest first, in flat memory."""
    return chain.from_iterable(event_store.naming("actor_id", actor_id))


def page_of(
    event_types: Iterable[str], start: int, end: int, limit: int, *, texts: bool = True
) -> tuple[list[Event], int]:
    """The events of some registered types among the next `limit` before `end`, and the position to go on from.

    Without `texts` it spares the keys: personal fields and metadata may be None, though `erased` is still right.
    """
    end = min(end, event_store.page_end(start, limit))
    ((positions,),) = db.rows(SQL["positions_of_types"], [start, end, list(event_types)])
    events = event_store.at_positions(positions)
    if texts:
        return opened(events), end
    erased = streams_with_erased_keys({event.stream for event in events})
    whole = {each.stored.position: each for each in opened([event for event in events if event.stream in erased])}
    return [whole.get(event.position) or Event(event, _impersonal_fields(event), None, {}) for event in events], end


def streams_with_erased_keys(streams: Collection[bytes]) -> set[bytes]:
    return {stream for (stream,) in db.rows(SQL["erased_streams"], [list(streams)])}


def impersonal(payloads: Iterable[type[Payload]], end: int) -> Iterator[tuple[StoredEvent, Any]]:
    """The log's events of these classes before a position, each with a payload whose personal fields are None.

    It opens no key, so it gives the same after any erasure.
    """
    kinds = {kind.name: kind for kind in map(registry.by_payload.__getitem__, payloads)}
    for page in event_store.of_kinds([(kind.aggregate_type, name) for name, kind in kinds.items()], end):
        for event in page:
            yield event, schema.typed(kinds[event.event_type], _impersonal_fields(event) or {})


def has_acted(actor_id: str) -> bool:
    return event_store.has_actor(actor_id)


def history(aggregate_type: str, aggregate_id: str, *, first: int = 1) -> Iterator[Event]:
    """An aggregate's events on main from a version on, in flat memory."""
    for page in event_store.history(heads.of(aggregate_type, aggregate_id), first):
        yield from opened(page)


def _impersonal_fields(event: StoredEvent) -> Fields | None:
    kind = registry.kind_of(event.event_type, event.aggregate_type)
    if kind is None or event.subject_id is not None:
        return None
    fields = canonical.decode(event.payload)
    if ciphertext.is_encrypted(event):
        fields |= dict.fromkeys(fields.pop(ciphertext.MARK))
    return schema.upcast(kind, event.schema_version, fields)


def _open(event: StoredEvent, vault: Vault, decode_own: Callable[[bytes], Any]) -> Event:
    payload: Any
    kind = registry.kind_of(event.event_type, event.aggregate_type)
    is_own = event.subject_id is not None or not (event.schema_version or kind)
    decode = decode_own if is_own else canonical.decode
    if ciphertext.is_encrypted(event):
        payload, erased = ciphertext.decrypt_fields(event.payload, vault, decode)
    else:
        payload, erased = decode(event.payload), {}
    if event.subject_id is not None:
        payload = payload[ciphertext.WHOLE_PAYLOAD]
    elif kind:
        stored, payload = payload, schema.upcast(kind, event.schema_version, payload)
        erased = erased and schema.upcast_erased(kind, stored, payload, erased)
    elif event.schema_version:
        raise FutureVersion(f"This release does not know the stored event type {event.event_type}.")
    metadata = None
    if event.metadata is not None:
        metadata = ciphertext.decrypt_value(event.metadata.decode(), ciphertext.METADATA, vault, decode_own)
        if metadata is None:
            erased[ciphertext.METADATA] = key_id_of(event.metadata.decode())
    return Event(event, payload, metadata, {name: vault.erased_at[key_id] for name, key_id in erased.items()})
