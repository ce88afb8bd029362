"""Transaction-scoped locks on members and threads.

Whatever stores a member's text holds them shared. Erasure, holds, suspension and thread locking hold them
exclusively, and take them before they lock any aggregate.
"""

from collections.abc import Iterable
from typing import NamedTuple
from zlib import crc32

from ledger import db
from ledger.errors import Misconfigured

SQL = db.queries(__file__, "locks")

# PostgreSQL's lock table is small, and one batch can concern thousands of members, so guards share slots.
# Shared holders never wait for each other; an exclusive one briefly delays about one stranger in a thousand.
SLOTS = 1024


class Guard(NamedTuple):
    kind: str
    id: str


def member(member_id: str) -> Guard:
    return Guard("member", member_id)


def thread(thread_id: str) -> Guard:
    return Guard("thread", thread_id)


def shared(guards: Iterable[Guard]) -> None:
    _take("share", guards)


def exclusive(guards: Iterable[Guard]) -> None:
    _take("exclude", guards)


def slots(guards: Iterable[Guard]) -> str:
    """The guards' locks in the order to take them, as an SQL array."""
    numbers = sorted({crc32(f"{kind}\0{name}".encode()) % SLOTS for kind, name in guards})
    return f"{{{','.join(map(str, numbers))}}}"


def serialize(name: str) -> None:
    """Wait for any other transaction that holds this name. For rare, installation-wide rules."""
    require_transaction()
    db.rows(SQL["serialize"], [crc32(name.encode()) >> 1], hot=True)


def try_serialize(name: str) -> bool:
    """Hold the name as `serialize` does, unless another transaction has it."""
    require_transaction()
    return bool(db.rows(SQL["try_serialize"], [crc32(name.encode()) >> 1], hot=True)[0][0])


def share(name: str) -> None:
    """Hold a name together with others. They wait only for `serialize`, and never overtake it."""
    require_transaction()
    db.rows(SQL["share_name"], [crc32(name.encode()) >> 1], hot=True)


def _take(query: str, guards: Iterable[Guard]) -> None:
    require_transaction()
    if (wanted := slots(guards)) != "{}":
        db.rows(SQL[query], [wanted], hot=True)


def require_transaction() -> None:
    if not db.in_transaction():
        raise Misconfigured("A lock lasts for a transaction: take it inside transaction.atomic().")
