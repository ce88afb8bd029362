"""Chain heads: where each aggregate stands, and the locks that order its writers."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

import msgspec

from ledger import db
from ledger.db import locks
from ledger.errors import NotFound
from ledger.formats import limits
from ledger.formats.envelope import NO_HASH
from ledger.formats.ids import MAIN, checked_id, stream_of

COLUMNS = "stream, fork_id, aggregate_type, aggregate_id, version, audit_hash, largest"
SQL = db.queries(__file__, "heads", head=COLUMNS)


class NoSuchFork(NotFound):
    """There is no such fork."""


class Head(msgspec.Struct, gc=False):
    stream: bytes
    fork_id: str
    aggregate_type: str
    aggregate_id: str
    version: int = 0
    audit_hash: bytes = NO_HASH
    largest: int = 0
    # In a fork, the versions up to this one are main's. It is not stored: see `inherit`.
    inherited: int = 0

    @property
    def main_stream(self) -> bytes:
        return self.stream if self.fork_id == MAIN else stream_of(self.aggregate_type, self.aggregate_id)


def of(aggregate_type: str, aggregate_id: str, fork_id: str = MAIN) -> Head:
    """The aggregate's head, at version 0 if it does not exist."""
    stream = stream_of(aggregate_type, aggregate_id, fork_id)
    found = db.rows(SQL["one"], [stream], hot=True)
    head = Head(*found[0]) if found else Head(stream, fork_id, aggregate_type, aggregate_id)
    if fork_id != MAIN:
        checked_id(fork_id, "fork_id")
        inherit([head])
    return head


def inherit(among: Iterable[Head]) -> None:
    """Set `inherited` on the heads of forks. One with no events of its own gets main's version and hash at the fork."""
    forked = [head for head in among if head.fork_id != MAIN]
    if not forked:
        return
    rows = db.rows(SQL["inherited"], [[head.fork_id for head in forked], [head.main_stream for head in forked]])
    if len(rows) < len(forked):
        raise NoSuchFork(field="fork_id")
    for head, (version, audit_hash, largest) in zip(forked, rows, strict=True):
        head.inherited = version or 0
        if version and not head.version:
            head.version, head.audit_hash, head.largest = version, audit_hash, largest


def hold_forks(names: Collection[str]) -> set[str]:
    """Keep forks from being wiped until the transaction ends, and give those that exist. Do it before `lock`."""
    for name in sorted(names):
        locks.share(f"fork {name}")
    return {name for (name,) in db.rows(SQL["open_forks"], [list(names)])}


def left_main_at(fork_id: str) -> datetime:
    """The time up to which a fork knows main."""
    for (moment,) in db.rows(SQL["left_main_at"], [fork_id]):
        return moment
    raise NoSuchFork(field="fork_id")


def selecting(streams: Collection[bytes], *, lock: bool = False) -> db.Statement:
    """The query for those that exist. It locks them in sorted order."""
    ending = " ORDER BY stream FOR UPDATE" if lock else ""
    return (SQL["one"] + ending, list(streams)) if len(streams) == 1 else (SQL["many"] + ending, [list(streams)])


def claiming(aggregates: Iterable[tuple[str, str]]) -> db.Statement:
    """The query that locks aggregates of main in sorted order, whether or not they exist yet."""
    wanted = sorted({(stream_of(*aggregate), *aggregate) for aggregate in aggregates})
    return SQL["claim"], [NO_HASH, *([each[column] for each in wanted] for column in range(3))]


def looking_up(keys: Collection[bytes]) -> db.Statement:
    if len(keys) == 1:
        return SQL["look_up"].format(keys="%b"), list(keys)
    return SQL["look_up"].format(keys="ANY(%b::bytea[])"), [list(keys)]


def among(streams: Collection[bytes]) -> dict[bytes, Head]:
    return _by_stream(db.rows(*selecting(streams), hot=len(streams) == 1)) if streams else {}


def lock(streams: Collection[bytes]) -> dict[bytes, Head]:
    return _by_stream(db.rows(*selecting(streams, lock=True), hot=len(streams) == 1))


def lock_unless_busy(streams: Collection[bytes]) -> dict[bytes, Head]:
    return _by_stream(db.rows(SQL["lock_unless_busy"], [list(streams)]))


def claim(aggregates: Iterable[tuple[str, str]]) -> dict[bytes, Head]:
    return _by_stream(db.rows(*claiming(aggregates)))


def drop_if_empty(stream: bytes) -> None:
    db.rows(SQL["drop_if_empty"], [stream])


def after(stream: bytes, limit: int, aggregate_types: Collection[str]) -> list[Head]:
    """A page of main's heads, in the order of their streams."""
    return [Head(*row) for row in db.rows(SQL["after"], [stream, list(aggregate_types), limit])]


def of_types(aggregate_types: Collection[str]) -> Iterator[Head]:
    """All of main's heads of these types, in flat memory."""
    last = b""
    while page := after(last, limits.PAGE_ROWS, aggregate_types):
        yield from page
        last = page[-1].stream


def _by_stream(rows: list[db.Row]) -> dict[bytes, Head]:
    return {row[0]: Head(*row) for row in rows}


def key_scope(fork_ids: Collection[str]) -> str:
    """The namespace of a batch's `Idempotency-Key`. A fork that reuses a wiped fork's name gets a new one."""
    return MAIN if MAIN in fork_ids else " ".join(fork for (fork,) in db.rows(SQL["fork_ids"], [list(fork_ids)]))
