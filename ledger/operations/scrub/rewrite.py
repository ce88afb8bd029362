"""Writing a table's live rows to new files, while it stays in use.

VACUUM leaves dead rows' bytes in place, and VACUUM FULL locks writers out until it is done. So a copy is filled
while a trigger notes which rows change. The table is locked only to carry those over and swap the two.
"""

import time
from collections.abc import Callable
from typing import Any

import psycopg
from psycopg.sql import Identifier

from ledger import db
from ledger.errors import Unavailable
from ledger.runtime import disk

SQL = db.queries(__file__, "rewrite")
# Writers queue behind a wait for a table's lock, and give up after 5 s. Autovacuum yields after 1 s.
LOCK_WAIT = "2s"
LOCK_ATTEMPTS = 30
# With fewer changed rows than this, the rest can be copied while the table is locked.
FEW_ROWS = 1000

Session = psycopg.Connection[Any]


def rewrite(session: Session, name: str) -> bool:
    """Replace a table with a fresh copy. Gives False, and changes nothing, if this role cannot replace it."""
    table, copy = (Identifier(*parts).as_string() for parts in ([name], ["ledger_scrub", name]))
    names = {"table": table, "copy": copy}
    if not _column(session, SQL["may_replace"], names)[0]:
        return False
    _clean_up(session)
    (size,) = _column(session, "SELECT pg_total_relation_size(%s::regclass)", [table])
    disk.require_room_to_copy(size, needed_by="The scrub", what=name)
    shape = _shape(session, names)
    (columns, key, _), indexes = shape
    (schema,) = _column(session, "SELECT quote_ident(current_schema())")

    def run(step: str) -> int:
        cursor = session.execute(SQL[step].format(columns=columns, key=key, schema=schema, **names))
        while cursor.nextset():
            pass
        return cursor.rowcount

    def catch_up() -> None:
        for _ in range(10):
            with session.transaction():
                if run("catch_up") < FEW_ROWS:
                    return

    def swap() -> None:
        catch_up()
        with session.transaction():
            session.execute(f"LOCK {table}")
            if _shape(session, names) != shape or not _column(session, SQL["may_replace"], names)[0]:
                raise Unavailable(f"The table {name} was altered during the scrub, which starts on it again.")
            run("catch_up")
            trappings = _column(session, SQL["trappings"], names)
            run("swap")
            for statement in trappings:
                session.execute(statement)

    try:
        run("prepare")
        between_writes(name, lambda: run("watch"))
        run("fill")
        for statement in indexes:
            session.execute(statement)
        session.execute(f"ANALYZE {copy}")
        between_writes(name, swap)
    finally:
        if not session.closed:
            _clean_up(session)
    return True


def between_writes(name: str, locking: Callable[[], object]) -> None:
    """Take a table's lock in short tries, with pauses that let the writers behind it through."""
    for _ in range(LOCK_ATTEMPTS):
        try:
            locking()
        except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
            time.sleep(2)
        else:
            return
    raise Unavailable(f"A long transaction, such as a backup, is using {name}. The scrub waits.", retry_after=60)


def _clean_up(session: Session) -> None:
    """Drop the scrub's schema and, with it, its trigger. A scrub that was killed may have left them."""
    between_writes("a table", lambda: session.execute("DROP SCHEMA IF EXISTS ledger_scrub CASCADE"))


def _shape(session: Session, names: dict[str, str]) -> tuple[Any, list[str]]:
    return session.execute(SQL["columns"], names).fetchone(), _column(session, SQL["indexes"], names)


def _column(session: Session, query: str, params: Any = None) -> list[Any]:
    return [value for (value,) in session.execute(query, params)]
