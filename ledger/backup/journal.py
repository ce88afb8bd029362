"""Erasures, journalled beside the checkpoint copies, so that an older database brings nobody back.

Only what has committed is written, so an erasure that rolled back is never applied. It is written on commit, and
again by the relay before it signs for the erasure's event, which covers a crash between the two.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import IO

import msgspec
from django.db import transaction

from ledger import canonical, conf, context, durable, erasure, heads, locks, store
from ledger.backup.models import JournalMark
from ledger.envelope import StoredEvent
from ledger.events import ERASED_MEMBER
from ledger.ids import stream_of
from ledger.models import DataKey

RECORDED_BY = "system:journal"
CAUSE = "journal"
TAIL_BYTES = 256
AT_ONCE = 200


class Entry(msgspec.Struct, omit_defaults=True):
    at: datetime
    key_ids: list[str] = []
    member_id: str | None = None


def path() -> Path:
    return conf.home() / "checkpoints" / "erasures.jsonl"


def note_keys(keys: Sequence[DataKey]) -> None:
    _after_commit(Entry(datetime.now(UTC), key_ids=[key.key_id for key in keys]))


def note_member(member_id: str) -> None:
    _after_commit(Entry(datetime.now(UTC), member_id=member_id))


def note_sealed(events: Sequence[StoredEvent]) -> None:
    members = [event for event in events if event.event_type == "ledger.member_erased"]
    if members:
        append(_lines(Entry(event.created_at, member_id=event.aggregate_id) for event in members))
    event_ids = [event.event_id for event in events if event.event_type == "ledger.keys_destroyed"]
    for start in range(0, len(event_ids), AT_ONCE):
        whole = store.by_id(event_ids[start : start + AT_ONCE]).values()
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
    """Up to here, no line is still being written."""
    if not path().exists():
        return 0
    with durable.locked(path().parent):
        return path().stat().st_size


def apply() -> None:
    """Erase again whatever the journal lists and the database still has."""
    if not (end := size()):
        return
    with path().open("rb") as file, context.acting(actor_id=None, recorded_by=RECORDED_BY):
        journal = sha256(file.read(1) + file.readline().rstrip()).digest()
        mark = JournalMark.objects.filter(journal=journal).first()
        start = mark.offset if mark and _tail(file, mark.offset) == bytes(mark.tail) else 0
        if start >= end:
            return
        entries = _entries(file, start, end)
        while batch := list(islice(entries, AT_ONCE)):
            _close_members({entry.member_id for entry in batch if entry.member_id})
            _destroy_keys({key_id for entry in batch for key_id in entry.key_ids})
        JournalMark.objects.update_or_create(journal=journal, defaults={"offset": end, "tail": _tail(file, end)})


def _after_commit(entry: Entry) -> None:
    # If this fails, the erasure stands, and the relay signs nothing until it can write the entry itself.
    transaction.on_commit(lambda: append(_lines([entry])), robust=True)


def _lines(entries: Iterable[Entry]) -> Iterator[bytes]:
    # The line break comes first, so that a line cut short by a crash spoils no other.
    return (b"\n" + msgspec.json.encode(entry) for entry in entries)


def _entries(file: IO[bytes], start: int, end: int) -> Iterator[Entry]:
    file.seek(start)
    while file.tell() < end and (line := file.readline()):
        with suppress(msgspec.DecodeError, UnicodeError):
            yield msgspec.json.decode(line, type=Entry)


def _tail(file: IO[bytes], offset: int) -> bytes:
    file.seek(max(0, offset - TAIL_BYTES))
    return file.read(min(offset, TAIL_BYTES))


def _close_members(member_ids: set[str]) -> None:
    found = heads.among([stream_of(ERASED_MEMBER, member_id) for member_id in member_ids]).values()
    for member_id in sorted(member_ids - {head.aggregate_id for head in found if head.version}):
        erasure.close_member(member_id, cause=CAUSE)


def _destroy_keys(key_ids: set[str]) -> None:
    """No hold is asked: the erasure has happened, and this only undoes its undoing."""
    live = list(DataKey.objects.filter(key_id__in=key_ids, erased_at=None).values_list("key_id", "owner"))
    for start in range(0, len(live), AT_ONCE):
        batch = live[start : start + AT_ONCE]
        with transaction.atomic():
            locks.exclusive(locks.member(owner) for _, owner in batch if owner)
            erasure.destroy_keys([key_id for key_id, _ in batch], cause=CAUSE)
