"""Erasures, journalled beside the checkpoint copies, so that an older database brings nobody back.

Only what has committed is written, so an erasure that rolled back is never applied. It is written on commit, and
again by the relay before it signs for the erasure's event, which covers a crash between the two.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from django.db import transaction

from ledger.formats import canonical, limits
from ledger.formats.envelope import StoredEvent
from ledger.log import relay
from ledger.runtime import conf, durable
from ledger.store import event_store

AT_ONCE = 200


class Entry(msgspec.Struct, omit_defaults=True):
    at: datetime
    key_ids: list[str] = []
    member_id: str | None = None


def path() -> Path:
    return conf.home() / "checkpoints" / "erasures.jsonl"


def note(*, key_ids: Sequence[str] = (), member_id: str | None = None) -> None:
    """Journal an erasure once it has committed."""
    entry = Entry(datetime.now(UTC), list(key_ids), member_id)
    # If this fails, the erasure stands, and the relay signs nothing until it can write the entry itself.
    transaction.on_commit(lambda: append(_lines([entry])), robust=True)


@relay.on_seal.register
def note_sealed(events: Sequence[StoredEvent]) -> None:
    members = [event for event in events if event.event_type == "ledger.member_erased"]
    if members:
        append(_lines(Entry(event.created_at, member_id=event.aggregate_id) for event in members))
    event_ids = [event.event_id for event in events if event.event_type == "ledger.keys_destroyed"]
    for page in limits.in_pages(event_ids, most=AT_ONCE):
        whole = event_store.by_id(page).values()
        append(_lines(Entry(event.created_at, canonical.decode(event.payload)["key_ids"]) for event in whole))


def append(chunks: Iterable[bytes]) -> None:
    with durable.locked(conf.private_folder("checkpoints")):
        if not path().exists():
            durable.write(path(), "")
        with path().open("ab") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())


def size() -> int:
    """The journal's length in bytes. It is read under the lock, so it includes no half-written line."""
    if not path().exists():
        return 0
    with durable.locked(path().parent):
        return path().stat().st_size


def _lines(entries: Iterable[Entry]) -> Iterator[bytes]:
    # The line break comes first, so that a line cut short by a crash spoils no other.
    return (b"\n" + msgspec.json.encode(entry) for entry in entries)
