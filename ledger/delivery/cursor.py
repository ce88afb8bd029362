"""A subscriber's place in the log, held under a lease. A worker that lost the lease cannot move it."""

from dataclasses import dataclass
from typing import NamedTuple, Self
from uuid import UUID, uuid4

from ledger import db
from ledger.delivery import handlers, selection
from ledger.delivery.selection import Selection
from ledger.formats import limits
from ledger.runtime.conf import options

SQL = db.queries(__file__, "cursor", lightly="set_config('synchronous_commit', 'off', true) IS NOT NULL")
# How many positions one read looks through.
WINDOW = 2000


class Interrupted(Exception):
    """The subscriber was paused, edited, rewound or deleted, or its lease ran out."""


class Entry(NamedTuple):
    position: int
    stream: bytes


class Due(NamedTuple):
    id: str
    slow: bool
    in_seconds: float


@dataclass
class Tally:
    """What a turn did."""

    in_a_row: int
    delivered: int = 0
    failures: int = 0
    error: str = ""
    # None until something was tried.
    slow: bool | None = None
    rest: float = 0.0


@dataclass
class Cursor:
    id: str
    lease: UUID
    position: int
    sending_until: int | None
    careful_until: int
    failures_in_a_row: int
    chosen_types: list[str] | None
    revision: int
    destination: str

    @classmethod
    def claim(cls, subscriber_id: str) -> Self | None:
        lease = uuid4()
        rows = db.rows(SQL["claim"], {"id": subscriber_id, "lease": lease, "seconds": lease_seconds()}, hot=True)
        return cls(subscriber_id, lease, *rows[0]) if rows else None

    def move(self, position: int, *, sending_until: int | None = None) -> bool:
        """Store the position and renew the lease. Gives whether the subscriber was paused or edited meanwhile.

        After a rollback, reset `position`.
        """
        changes = (position, sending_until, self.careful_until, lease_seconds())
        fence = (self.id, self.lease, self.position, db.in_transaction())
        rows = db.rows(SQL["move"], (*changes, *fence, self.revision), hot=True)
        if not rows:
            raise Interrupted
        self.position = position
        return rows[0][0]

    def release(self, tally: Tally) -> None:
        db.rows(SQL["release"], {"id": self.id, "lease": self.lease, **vars(tally)}, hot=True)

    def ahead(self, wanted: Selection, limit: int) -> tuple[list[Entry], int]:
        """The next wanted events whose aggregates are not held up, and the position that they take the cursor to."""
        start = self.position
        if wanted.awaited_ids:
            start = max(start, db.rows(SQL["window_start"], {"kinds": wanted.awaited_ids, "start": 0})[0][0])
        if wanted.end - start > WINDOW:
            ((start,),) = db.rows(SQL["window_start"], {"kinds": wanted.kind_ids, "start": start})
        end = min(start + WINDOW, wanted.end)
        rows = db.rows(
            SQL["window"], {"id": self.id, "kinds": wanted.kind_ids, "start": start, "end": end, "limit": limit + 1}
        )
        page = next(limits.in_pages(rows, size=lambda row: row[2], most=limit), [])
        return [Entry(*row[:2]) for row in page], rows[len(page)][0] if rows[len(page) :] else end


def enrol_handlers(now: int) -> None:
    """Give a cursor to each handler that has none. Those declared with `start="now"` begin at position `now`."""
    if known := list(handlers.registered.values()):
        db.rows(SQL["enrol"], [now, [each.name for each in known], [each.start for each in known]], hot=True)


def upcoming() -> list[Due]:
    """The subscribers that have work, and when each may do it."""
    kinds = selection.kinds()
    found = []
    for subscriber_id, chosen_types, position, slow, busy_for, retry_in in db.rows(SQL["standing"], hot=True):
        if chosen_types is None and subscriber_id not in handlers.registered:
            continue
        work_in = 0 if selection.select(kinds, subscriber_id, chosen_types).end > position else retry_in
        if work_in is not None:
            found.append(Due(subscriber_id, slow and chosen_types is not None, max(work_in, busy_for or 0, 0)))
    return found


def lease_seconds() -> int:
    # It must outlast a request, or a second worker would send the next event past it.
    return max(options.lease_seconds, options.webhook_timeout_seconds + 1)
