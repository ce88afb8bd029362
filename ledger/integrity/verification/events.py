"""Checks of events that hold whether or not they are sealed."""

from collections.abc import Sequence

from ledger import db
from ledger.errors import Damaged
from ledger.formats import canonical
from ledger.formats.envelope import StoredEvent, audit_hash
from ledger.formats.ids import stream_of
from ledger.integrity.verification.findings import Finding
from ledger.keys import ciphertext, keyring
from ledger.store import event_store

SQL = db.queries(__file__, "events")


def check_own_hash(event: StoredEvent) -> None:
    if audit_hash(event) != event.audit_hash or event.stream != stream_of(
        event.aggregate_type, event.aggregate_id, event.fork_id
    ):
        raise Finding.about(event, "altered", "A column was changed: the event no longer gives its own hash.")


def check_keys(events: Sequence[StoredEvent]) -> None:
    """Each data key that the events name must open, or be accounted for by an erasure event."""
    unaccounted = ciphertext.key_ids(events)
    if not unaccounted:
        return
    erased: dict[str, list[str]] = {}
    # The rows first: a rotation adds its master key before it wraps anything with it.
    rows, masters = db.rows(SQL["keys"], [list(unaccounted)]), keyring.master_keys()
    for key_id, master_id, wrapped, erased_by in rows:
        if wrapped is None:
            if erased_by:
                erased.setdefault(str(erased_by), []).append(key_id)
        elif _unwraps(key_id, masters.get(master_id), wrapped):
            unaccounted.remove(key_id)
    for event_id, erasure in _erasures(list(erased)).items():
        if erasure.event_type == "ledger.keys_destroyed" and audit_hash(erasure) == erasure.audit_hash:
            unaccounted -= set(erased[event_id]).intersection(canonical.decode(erasure.payload)["key_ids"])
    for event in events if unaccounted else ():
        if missing := ciphertext.key_ids([event]) & unaccounted:
            raise Finding.about(
                event, "missing_key", f"Its data key {min(missing)} is gone or spoilt, and no erasure accounts for it."
            )


def _unwraps(key_id: str, master: keyring.MasterKey | None, wrapped: bytes) -> bool:
    try:
        return master is not None and bool(master.unwrap(wrapped, key_id))
    except Damaged:
        return False


def _erasures(event_ids: list[str]) -> dict[str, StoredEvent]:
    try:
        return event_store.by_id(event_ids) if event_ids else {}
    except event_store.MissingEvent:
        return {}
