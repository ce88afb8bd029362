"""Named SQL on Django's connection, without the ORM. Driver errors are translated here."""

import os
import re
import select
import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet

import psycopg
from django import db
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.backends.signals import connection_created
from django.db.utils import DatabaseErrorWrapper
from psycopg.adapt import PyFormat
from psycopg.pq import TransactionStatus

from ledger.db.prepared import HotQuery
from ledger.errors import Misconfigured, Unavailable

Params = Sequence[Any] | dict[str, Any] | None
Row = tuple[Any, ...]
Statement = tuple[str, Sequence[Any]]
Driver = psycopg.Connection[Row]
T = TypeVar("T")
# Lost connections, deadlocks and lock timeouts, as the ORM and the driver raise them.
OUTAGES = (db.OperationalError, db.InterfaceError, psycopg.OperationalError, psycopg.InterfaceError)

POOLER_ADVICE = (
    "DATABASE_URL leads to a pooler such as PgBouncer. Also set DATABASE_DIRECT_URL, to the same database without it."
)
POOL_SECONDS = 10
BOUND = "SELECT set_config('idle_in_transaction_session_timeout', %s, true)"
_statement_numbers = count()
_by_thread: WeakKeyDictionary[threading.Thread, WeakSet[Any]] = WeakKeyDictionary()


class LostRace(Unavailable):
    """Another transaction got there first. Try again."""


def queries(module_file: str, name: str, **fragments: str) -> dict[str, str]:
    """Read `sql/NAME.sql` beside a module. Each query follows a `-- name: x` line; `{x}` is a fixed fragment."""
    text = (Path(module_file).parent / "sql" / f"{name}.sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"^-- name: (\w+)\n", text.format(**fragments) if fragments else text, flags=re.MULTILINE)
    return {name: query.strip() for name, query in zip(parts[::2], parts[1::2], strict=True)}


def rows(query: str, params: Params = None, *, hot: bool = False, binary: bool = True) -> list[Row]:
    """Run a query. A `hot` one is small and frequent, so it is prepared."""
    return _execute(partial(_hot_rows if hot else _cursor_rows, binary), query, params)


def copy(statement: str, types: Sequence[str], each: Iterable[Sequence[Any]]) -> None:
    """Feed a `COPY ... FROM STDIN`. A binary one needs its columns' types."""

    def run(driver: Driver, statement: str, params: Any) -> None:
        try:
            with psycopg.Cursor(driver).copy(statement) as stream:
                if types:
                    stream.set_types(types)
                for row in each:
                    stream.write_row(row)
        except ValueError as error:
            # Psycopg expects one answer to the end of a COPY, and a server that is going down can give two.
            if driver.closed:
                raise psycopg.OperationalError from error
            raise

    # An error in making the rows fails the statement too, and so the transaction.
    with transaction.mark_for_rollback_on_error():
        # The rows are not its parameters: an `execute_wrapper` that read them would leave none to be stored.
        _execute(run, statement, (), many=True)


def outage_in_words(error: BaseException) -> str:
    """The first line of an outage's message names no value of any row."""
    said = " ".join(str(error).partition("\n")[0].split())
    if "unsupported startup parameter" in said:
        return POOLER_ADVICE
    answered = getattr(error, "sqlstate", None) or getattr(error.__cause__, "sqlstate", None)
    return f"The database refused: {said}" if answered else f"Cannot reach the database: {said}"


def is_outage(error: BaseException) -> bool:
    return _is_hidden_outage(error) or isinstance(error, (Unavailable, *OUTAGES))


def _is_hidden_outage(error: BaseException | None) -> bool:
    """The outages that the driver calls internal errors.

    A server that goes down can answer a BEGIN or a COMMIT twice. A hosted database whose disk is full often turns
    read-only. A process that was frozen finds that its session was ended.
    """
    if isinstance(error, psycopg.errors.ReadOnlySqlTransaction | psycopg.errors.IdleInTransactionSessionTimeout):
        return True
    return isinstance(error, psycopg.InternalError) and error.sqlstate is None


class _OrmErrors(DatabaseErrorWrapper):
    """Makes the ORM raise every outage as one of `OUTAGES`."""

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        super().__exit__(psycopg.OperationalError if _is_hidden_outage(error) else kind, error, traceback)


def require_room() -> None:
    """Raise an outage unless the database can store 2 MB more. The rows spill to a temporary file, and are not kept."""
    with transaction.atomic():
        if rows("SELECT current_setting('transaction_read_only')") == [("on",)]:
            raise Unavailable("The database is read-only.")
        rows("SET LOCAL work_mem = '64kB'")
        rows("SELECT count(*) FROM unnest(array_fill(repeat('x', 1000), ARRAY[2000]))")


def use_pool(size: int) -> None:
    """Make this thread borrow from the process's one pool at a query, and give back at `connection.close()`."""
    wrapper = connections[DEFAULT_DB_ALIAS] = connections.create_connection(DEFAULT_DB_ALIAS)
    # The pool waits ever longer between attempts to connect. Giving up soon makes the next borrower start afresh.
    pool = {"min_size": 0, "max_size": size, "timeout": POOL_SECONDS, "reconnect_timeout": 1}
    own: Any = wrapper.settings_dict
    wrapper.settings_dict = own | {
        "CONN_MAX_AGE": 0,
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": own["OPTIONS"] | {"pool": pool},
    }


def use_iso_dates(driver: psycopg.Connection[Any]) -> None:
    """The driver reads no other style. PgBouncer keeps this setting for each of its clients."""
    if not (driver.info.parameter_status("DateStyle") or "ISO").startswith("ISO"):
        driver.execute("SET DateStyle = ISO")
        driver.commit()


def on_connect(*, connection: Any, **kwargs: Any) -> None:
    _by_thread.setdefault(threading.current_thread(), WeakSet()).add(connection)
    connection.wrap_database_errors = _OrmErrors(connection)
    driver = connection.connection
    use_iso_dates(driver)
    # In a binary COPY the driver would send each `bytea` through Python, in case it is wrapped in `Binary`.
    driver.adapters.register_dumper(None, driver.adapters.get_dumper(bytes, PyFormat.BINARY))


def awaited_by(thread: threading.Thread) -> list[psycopg.Connection[Any]]:
    """Another thread's connections that are waiting for the server."""
    drivers = [wrapper.connection for wrapper in list(_by_thread.get(thread, ()))]
    return [driver for driver in drivers if driver and driver.pgconn.transaction_status == TransactionStatus.ACTIVE]


def cut(driver: psycopg.Connection[Any]) -> None:
    """End another thread's wait with an outage. A server that is frozen would not answer a request to cancel."""
    with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(driver.fileno())) as twin:
        twin.shutdown(socket.SHUT_RDWR)


def in_transaction() -> bool:
    return connections[DEFAULT_DB_ALIAS].in_atomic_block


def forget_dropped_connection() -> None:
    """Before a request or a task, so that none fails for an outage that is over. It costs no round trip."""
    wrapper = connections[DEFAULT_DB_ALIAS]
    if wrapper.connection is None or wrapper.in_atomic_block:
        return
    if not wrapper.connection.closed:
        # All that a server says to an idle session is goodbye.
        idle = select.poll()
        idle.register(wrapper.connection.fileno(), select.POLLIN)
        if not idle.poll(0):
            return
    wrapper.close()


def bound_transaction(seconds: int) -> None:
    """End this transaction, and so free its locks, if its process freezes or vanishes for so long."""
    rows(BOUND, [f"{seconds}s"], hot=True)


def bound_every_transaction(seconds: int) -> None:
    """On the connections that this process opens from now on. Behind a pooler no setting outlives a transaction."""

    def bound_first(execute: Callable[..., T], query: str, params: Any, many: bool, context: dict[str, Any]) -> T:
        wrapper = context["connection"]
        is_first = wrapper.in_atomic_block and wrapper.connection.pgconn.transaction_status == TransactionStatus.IDLE
        if is_first and query != BOUND:
            with using(wrapper):
                bound_transaction(seconds)
        return execute(query, params, many, context)

    def watch(*, connection: Any, **kwargs: Any) -> None:
        if bound_first not in connection.execute_wrappers:
            connection.execute_wrappers.insert(0, bound_first)

    connection_created.connect(watch, weak=False)


@contextmanager
def separate_connection() -> Iterator[None]:
    """Run the block outside the caller's transaction, so that its writes outlive a rollback."""
    if not in_transaction():
        yield
        return
    with second_connection() as separate, using(separate):
        yield


@contextmanager
def new_connection_instead() -> Iterator[None]:
    """After an interrupt, which may have come in the middle of a statement, or of Django's own bookkeeping."""
    connections[DEFAULT_DB_ALIAS].close()
    with second_connection() as new, using(new):
        yield


def second_connection() -> closing[Any]:
    return closing(connections.create_connection(DEFAULT_DB_ALIAS))


@contextmanager
def using(wrapper: Any) -> Iterator[None]:
    """Send the block's queries to another connection."""
    callers, connections[DEFAULT_DB_ALIAS] = connections[DEFAULT_DB_ALIAS], wrapper
    try:
        yield
    finally:
        connections[DEFAULT_DB_ALIAS] = callers


def _execute(run: Callable[[Driver, str, Any], T], query: str, params: Any, *, many: bool = False) -> T:
    wrapper = connections[DEFAULT_DB_ALIAS]
    try:
        if wrapper.connection is None or (wrapper.connection.closed and not wrapper.in_atomic_block):
            wrapper.close()
            wrapper.ensure_connection()
        wrapper.validate_no_broken_transaction()
        if wrapper.execute_wrappers or wrapper.queries_logged:
            return _observed(wrapper, run, query, params, many)
        return run(wrapper.connection, query, params)
    except (psycopg.Error, *OUTAGES) as error:
        raise _translated(wrapper, error) from error


def _observed(wrapper: Any, run: Callable[[Driver, str, Any], T], query: str, params: Any, many: bool) -> T:
    """Django's `execute_wrapper` and its query log see these statements as they see the ORM's."""
    call: Callable[..., T] = lambda query, params, many, context: run(wrapper.connection, query, params)  # noqa: E731
    for observer in reversed(wrapper.execute_wrappers):
        call = partial(observer, call)
    began = monotonic()
    try:
        return call(query, params, many, {"connection": wrapper, "cursor": None})
    finally:
        if wrapper.queries_logged:
            wrapper.queries_log.append({"sql": query, "time": f"{monotonic() - began:.3f}"})


def _cursor_rows(binary: bool, driver: Driver, query: str, params: Params) -> list[Row]:
    cursor = psycopg.Cursor(driver).execute(query, params, binary=binary)
    return cursor.fetchall() if cursor.rownumber is not None else []


def _hot_rows(binary: bool, driver: Driver, query: str, params: Params) -> list[Row]:
    # Kept on the driver's connection, which a pool hands from one of Django's to another.
    kept = driver.__dict__.setdefault("ledger_hot_queries", {})
    if query not in kept:
        pooled = connections[DEFAULT_DB_ALIAS].settings_dict["DISABLE_SERVER_SIDE_CURSORS"]
        kept[query] = HotQuery(driver, query, name=None if pooled else f"ledger_{next(_statement_numbers)}")
    return kept[query].rows(params, binary=binary)


def _translated(wrapper: Any, error: Exception) -> Exception:
    wrapper.errors_occurred = True
    # PostgreSQL turns the COMMIT of a failed transaction into a rollback, and Django would run its commit hooks.
    if wrapper.in_atomic_block and wrapper.connection.info.transaction_status == TransactionStatus.INERROR:
        wrapper.needs_rollback = True
    # In any other table, such as an app's state, trying again would meet the same row.
    if isinstance(error, psycopg.errors.UniqueViolation) and not (error.diag.table_name or "").startswith("ledger_"):
        return db.IntegrityError(f"The constraint {error.diag.constraint_name} refused a duplicate.")
    if isinstance(error, psycopg.errors.UniqueViolation | psycopg.errors.DeadlockDetected):
        return LostRace()
    if is_outage(error) or wrapper.connection.closed:
        return Unavailable()
    if isinstance(error, psycopg.errors.UndefinedTable | psycopg.errors.UndefinedFunction):
        return Misconfigured("The database lacks a table or a function. Run `modledger migrate`.")
    return db.DatabaseError(type(error).__name__)
