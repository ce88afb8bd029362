"""Moving events to the archive, a segment at a time."""

import secrets
import tempfile
from collections.abc import Callable, Sequence
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Min, Sum

from ledger import db
from ledger.db import locks
from ledger.errors import Damaged, Unavailable
from ledger.formats import merkle
from ledger.formats.envelope import StoredEvent, audit_hash
from ledger.formats.ids import new_id
from ledger.formats.limits import MIB
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.keys import keyring
from ledger.log import tree
from ledger.models import LogEntry
from ledger.operations.archive import files, parquet, references
from ledger.operations.archive.events import SegmentArchived
from ledger.operations.archive.models import Segment
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import conf, durable, file_storage
from ledger.store import event_store

SQL = db.queries(__file__, "archive")
# An offset within a segment is a smallint.
SEGMENT_EVENTS = 20_000
SEGMENT_BYTES = 16 * MIB
READ_AT_ONCE = 2000


class Preview(NamedTuple):
    events: int
    # Of their payloads, before compression.
    bytes: int
    # The sealed events that would stay in PostgreSQL.
    staying: int


def preview(before: datetime) -> Preview:
    """How much an archiving would move, from the log's index alone."""
    size = tree.size()
    unarchived = LogEntry.objects.filter(position__gte=(first := archived_events()), position__lt=size)
    # An event's id starts with the millisecond at which it was recorded.
    bound = UUID(int=max(0, int(before.timestamp() * 1000)) << 80)
    end = unarchived.filter(event_id__gte=bound).aggregate(end=Min("position", default=size))["end"]
    moving = unarchived.filter(position__lt=end).aggregate(bytes=Sum("size", default=0))
    return Preview(end - first, moving["bytes"], size - end)


def start(*, before: datetime) -> Job:
    return jobs.start("archive", before=before.isoformat())


def archived_events() -> int:
    """How many events are archived, which is also the first position that is not."""
    last = Segment.objects.last()
    return last.last_position + 1 if last else 0


@transaction.atomic
def move_segment(*, before: datetime, end: int, keep_alive: Callable[[], None], deaths: int) -> Segment | None:
    """Archive the next events below position `end` that were recorded before the time, if there are any.

    After each of a worker's `deaths` it takes a quarter as many, in case that ran out of memory or time.
    """
    # A job that waited here would hold a worker's thread, and take its worker's death for its own.
    if not locks.try_serialize("archive"):
        raise Unavailable("Another archiving is under way.")
    _remove_unfinished_file()
    previous = Segment.objects.last()
    first = previous.last_position + 1 if previous else 0
    events = _next_events(first, min(end, first + max(1, SEGMENT_EVENTS // 4**deaths)), before, keep_alive)
    if not events:
        return None
    _check_against_tree(first, [audit_hash(event) for event in events])
    segment = _write(first, events)
    segment.total_bytes = segment.file_bytes + (previous.total_bytes if previous else 0)
    keep_alive()
    references.index(first, events)
    del events
    hashes = _read_back(segment)
    keep_alive()
    segment.save(force_insert=True)
    db.rows(SQL["remove"], [first, sha256(b"".join(hashes)).digest()])
    moved = SegmentArchived(first, segment.last_position, segment.name, bytes(segment.sha256).hex())
    record(WorkflowEvent(new_id(), moved))
    transaction.on_commit(lambda: _note_of(segment.name).unlink(missing_ok=True))
    return segment


def _next_events(first: int, end: int, before: datetime, keep_alive: Callable[[], None]) -> list[StoredEvent]:
    events: list[StoredEvent] = []
    size = 0
    for page in event_store.between(first, end, READ_AT_ONCE):
        keep_alive()
        for event in page:
            if event.position != first + len(events):
                raise Damaged("The log has a gap, so nothing more is archived. Run `modledger verify`.")
            if event.created_at >= before or size >= SEGMENT_BYTES:
                return events
            events.append(event)
            size += parquet.size_of(event)
    return events


def _check_against_tree(first: int, hashes: Sequence[bytes]) -> None:
    """Raise unless the hashes are the leaves, from position `first` on, of the latest signed tree."""
    frontier, checkpoint = tree.frontier(first), tree.latest_checkpoint()
    for leaf in hashes:
        frontier.append(leaf)
    if not (
        checkpoint.is_signed_by(keyring.verifiers())
        and frontier.size <= checkpoint.size
        and merkle.is_consistent(
            frontier.size,
            checkpoint.size,
            tree.consistency_proof(frontier.size, checkpoint.size),
            frontier.root(),
            checkpoint.root,
        )
    ):
        raise Damaged(
            f"The events at positions {first} to {frontier.size - 1} are not those that were signed for, "
            "so they were not archived. Run `modledger verify`."
        )


def _write(first: int, events: Sequence[StoredEvent]) -> Segment:
    last = first + len(events) - 1
    # The random part keeps a restored copy, or a worker that lost its lease, from writing over a file in use.
    name = f"{files.FOLDER}/{first:012}-{last:012}-{secrets.token_hex(4)}.parquet"
    with tempfile.TemporaryFile(dir=conf.private_folder("archive")) as file:
        segment = Segment(first_position=first, last_position=last, group_starts=parquet.write(events, file))
        segment.last_recorded_at = max(event.created_at for event in events)
        segment.sha256, segment.file_bytes = files.digest_of(file), file.tell()
        durable.write(_note_of(name), name)
        file.seek(0)
        segment.name = file_storage.save(name, file)
    return segment


def _read_back(segment: Segment) -> list[bytes]:
    """Read the stored file back, check its events against the tree, and give their hashes by position."""
    hashes = {}
    try:
        with files.opened(segment) as (file, _):
            files.check_whole(segment, file)
            reader = parquet.Reader(file)
            for number in range(reader.groups):
                for event in reader.group(number):
                    hashes[event.position] = event.audit_hash if audit_hash(event) == event.audit_hash else b""
    except files.DamagedSegment:
        raise Damaged(
            f"The storage did not give {segment.name} back as written. Its events stay where they are."
        ) from None
    in_order = [hashes.get(position, b"") for position in range(segment.first_position, segment.last_position + 1)]
    _check_against_tree(segment.first_position, in_order)
    return in_order


def _note_of(name: str) -> Path:
    """The path of a marker that exists from before a file is stored until its `Segment` row is committed."""
    return conf.private_folder("archive") / f"{Path(name).stem}.unfinished"


def _remove_unfinished_file() -> None:
    for note in conf.private_folder("archive").glob("*.unfinished"):
        name = f"{files.FOLDER}/{note.stem}.parquet"
        if not Segment.objects.filter(first_position=int(note.stem.partition("-")[0]), name=name).exists():
            file_storage.remove(name)
        note.unlink(missing_ok=True)
