"""Giving back to the disk the space of events that were archived, or wiped with their fork."""

from django.db import connection

from ledger.formats.limits import MIB
from ledger.jobs import runner
from ledger.jobs.models import Job
from ledger.runtime import disk
from ledger.store import partitions
from ledger.store.partitions import Partition

# A partition is compacted if that copies at most this many events for each one that has left.
COPIES_PER_REMOVAL = 3
# PostgreSQL fills the open partition's gaps with new events, so a small one is left alone.
SMALL_BYTES = MIB


def due() -> list[tuple[int, Partition]]:
    """The partitions to compact, each with the bytes to copy. The least come first, and make room for the others."""
    found = []
    for partition in partitions.listed():
        if partition.is_open and not (partition.removed and partition.bytes >= SMALL_BYTES):
            continue
        most = COPIES_PER_REMOVAL * partition.removed
        if (staying := partition.events(at_most=most + 1)) <= most:
            found.append((staying and partition.bytes * staying // (staying + partition.removed), partition))
    return sorted(found)


def free_next(job: Job) -> bool:
    """A job's step: compact one partition, or tell that none is due."""
    freed = runner.while_keeping_lease(job, _compact_next)
    job.result["freed_bytes"] = job.result.get("freed_bytes", 0) + (freed or 0)
    return freed is None


def _compact_next() -> int | None:
    """This runs on a thread and a connection of its own. A lock that the job's transaction held would block it."""
    try:
        for copied, partition in due():
            if copied:
                disk.require_room_to_copy(copied, needed_by="Freeing space", what=partition.name)
            partitions.compact(partition)
            left = sum(each.bytes for each in partitions.listed() if each.number == partition.number)
            return max(0, partition.bytes - left)
        return None
    finally:
        connection.close()
