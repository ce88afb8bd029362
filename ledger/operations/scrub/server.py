"""The parts of a scrub that concern the server as a whole. Each tells whether this role could do it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from ledger import db
from ledger.errors import Unavailable
from ledger.operations.scrub.rewrite import LOCK_WAIT, Session, between_writes
from ledger.runtime.conf import options

SQL = db.queries(__file__, "server")
_ONE_AT_A_TIME = "SELECT pg_try_advisory_lock(19797, 0)"


@contextmanager
def session() -> Iterator[Session]:
    """Connect directly, with no pooler: VACUUM cannot run in a transaction, and the lock must span several."""
    with psycopg.connect(options.listen_dsn, autocommit=True, connect_timeout=5) as own:
        own.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        own.execute(f"SET lock_timeout = '{LOCK_WAIT}'; SET statement_timeout = 0; SET maintenance_work_mem = '128MB'")
        if not _one(own, _ONE_AT_A_TIME)[0]:
            raise Unavailable("Another scrub is at work.")
        yield own
        own.execute("SELECT pg_advisory_unlock_all()")


def rewrite_statistics(own: Session) -> bool:
    """Rewrite `pg_statistic`, whose dead rows hold dropped samples. It is small, so the lock is brief."""
    if allowed := _one(own, SQL["may_vacuum_catalog"])[0]:
        between_writes("pg_statistic", lambda: own.execute("VACUUM FULL pg_catalog.pg_statistic"))
    return allowed


def overwrite_log(own: Session) -> bool:
    """Zero old write-ahead log segments by switching through them. A checkpoint only renames them for reuse."""
    if not _one(own, SQL["is_superuser"])[0]:
        return False
    (last_used,) = _one(own, SQL["next_segment"])
    own.execute("CHECKPOINT")
    oldest, last_reused = _one(own, SQL["segments"])
    while _one(own, SQL["next_segment"])[0] < last_reused:
        pass
    # A replication slot, or an archiver that is behind, keeps old segments.
    return oldest > last_used


def _one(own: Session, query: str) -> Any:
    return own.execute(query).fetchone()
