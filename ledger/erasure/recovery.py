"""Applying the journal of erasures to a database that is older than it."""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from typing import IO

import msgspec
from django.db import transaction

from ledger.db import locks
from ledger.erasure import close_member, destroy_keys, erased_among, journal
from ledger.erasure.journal import AT_ONCE, Entry
from ledger.formats import limits
from ledger.models import DataKey, JournalMark
from ledger.runtime import context

RECORDED_BY = "system:journal"
CAUSE = "journal"
TAIL_BYTES = 256


def apply() -> None:
    """Erase again whatever the journal lists and the database still has."""
    if not (end := journal.size()):
        return
    with journal.path().open("rb") as file, context.acting(actor_id=None, recorded_by=RECORDED_BY):
        identity = sha256(file.read(1) + file.readline().rstrip()).digest()
        mark = JournalMark.objects.filter(journal=identity).first()
        start = mark.offset if mark and _tail(file, mark.offset) == bytes(mark.tail) else 0
        if start >= end:
            return
        for batch in limits.in_pages(_entries(file, start, end), most=AT_ONCE):
            _close_members({entry.member_id for entry in batch if entry.member_id})
            _destroy_keys({key_id for entry in batch for key_id in entry.key_ids})
        JournalMark.objects.update_or_create(journal=identity, defaults={"offset": end, "tail": _tail(file, end)})


def _entries(file: IO[bytes], start: int, end: int) -> Iterator[Entry]:
    file.seek(start)
    while file.tell() < end and (line := file.readline()):
        with suppress(msgspec.DecodeError, UnicodeError):
            yield msgspec.json.decode(line, type=Entry)


def _tail(file: IO[bytes], offset: int) -> bytes:
    file.seek(max(0, offset - TAIL_BYTES))
    return file.read(min(offset, TAIL_BYTES))


def _close_members(member_ids: set[str]) -> None:
    for member_id in sorted(member_ids - erased_among(member_ids)):
        close_member(member_id, cause=CAUSE)


def _destroy_keys(key_ids: set[str]) -> None:
    """Erase again the keys that a restore brought back, whatever the holds."""
    live = list(DataKey.objects.filter(key_id__in=key_ids, erased_at=None).values_list("key_id", "owner"))
    for batch in limits.in_pages(live, most=AT_ONCE):
        with transaction.atomic():
            locks.exclusive(locks.member(owner) for _, owner in batch if owner)
            destroy_keys([key_id for key_id, _ in batch], cause=CAUSE)
