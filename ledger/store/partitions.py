"""The partitions of `ledger_events`. Writes go to the open one, and a closed one can give its space back.

The database's part, with the reasons for its locks, is `ledger/sql/partitions_v1.sql`.
"""

from datetime import timedelta
from typing import NamedTuple

from django.db import transaction

from ledger import db
from ledger.formats.limits import MIB

SQL = db.queries(__file__, "partitions")
FULL_BYTES = 1024 * MIB
# How long a change waits for a moment at which no long transaction is using the events.
PATIENCE = timedelta(seconds=20)


class Partition(NamedTuple):
    number: int
    name: str
    is_open: bool
    # With its indexes.
    bytes: int
    # The events that have left since it was last compacted.
    removed: int

    def events(self, *, at_most: int) -> int:
        return db.rows(SQL["count"], [self.number, at_most])[0][0]


def listed() -> list[Partition]:
    """The open one is last."""
    return [Partition(*row) for row in db.rows(SQL["listed"])]


def views() -> list[str]:
    """Those that read `ledger_events`. Made before it is partitioned, one would stay bound to the first partition."""
    return [name for (name,) in db.rows(SQL["views"])]


def close_if_full() -> None:
    """A full one is also a quarter as large as the others together. Each one adds to a query's planning."""
    *closed, last = listed()
    if last.bytes >= max(FULL_BYTES, sum(partition.bytes for partition in closed) // 4):
        close(last)


def close(partition: Partition) -> None:
    """Open the next one, unless that is done. Raises `Unavailable` if a long transaction is in the way."""
    _change("close", partition)


def compact(partition: Partition) -> None:
    """Replace a partition's files with ones that hold only its remaining events. It can raise as `close` does."""
    close(partition)
    _change("compact", partition)


@transaction.atomic(durable=True)
def _change(query: str, partition: Partition) -> None:
    db.rows("SET LOCAL statement_timeout = 0")
    # Writers wait from the function's end until the commit.
    db.bound_transaction(3)
    db.rows(SQL[query], [partition.number, PATIENCE])
