"""The database's part of a backup: rows by binary COPY, which any PostgreSQL from 15 on reads, and no schema."""

import re
from collections.abc import Generator, Iterable
from typing import NamedTuple

import psycopg
from django.apps import apps
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from psycopg.sql import SQL as Statement  # noqa: N811
from psycopg.sql import Identifier

from ledger import db
from ledger.erasure import statistics
from ledger.errors import FutureVersion, InvalidTransition
from ledger.operations.backup.container import BrokenBackup
from ledger.operations.backup.manifest import Manifest
from ledger.store import partitions

SQL = db.queries(__file__, "backup")
MIGRATIONS = "django_migrations"
# Sessions and heartbeats belong to the running system. A restored copy is yet to be verified, and has no gaps to free.
NOT_COPIED = (MIGRATIONS, "django_session", "ledger_heartbeats", "ledger_job_bookmarks", "ledger_removals")


class Table(NamedTuple):
    name: str
    unlogged: bool
    columns: list[str]


def ours() -> list[Table]:
    """ModLedger's tables, matched by name. One added by hand, such as `ledger_events_copy`, may match too."""
    return [Table(*row) for row in db.rows(SQL["tables"], _ours())]


def columns_to_copy() -> dict[str, list[str]]:
    return {table.name: table.columns for table in ours() if not table.unlogged and table.name not in NOT_COPIED}


def sequences() -> dict[str, int]:
    rows = db.rows(SQL["sequences"], _ours())
    return {name: value for name, value in rows if value is not None and not name.startswith(MIGRATIONS)}


def hold(names: Iterable[str]) -> None:
    """Keep a migration or a scrub from changing tables that are still to be copied. Writers are not held up."""
    _run("LOCK {} IN ACCESS SHARE MODE", names)


def dump(driver: psycopg.Connection[db.Row], name: str, columns: list[str]) -> Generator[memoryview, None, None]:
    """Stream a table as binary COPY data, about one row at a time."""
    statement = _statement("COPY (SELECT {} FROM {}) TO STDOUT (FORMAT binary)", columns, name)
    with psycopg.Cursor(driver).copy(statement) as stream:
        yield from stream  # type: ignore[misc]


def migrations() -> list[tuple[str, str]]:
    """The applied migrations, except those of apps that are no longer installed."""
    return sorted(name for name in MigrationRecorder(connection).applied_migrations() if name[0] in apps.app_configs)


def check_known(manifest: Manifest) -> None:
    if unknown := set(manifest.migrations) - set(MigrationExecutor(connection).loader.graph.nodes):
        raise FutureVersion(
            f"The backup needs the migration {'.'.join(min(unknown))}, which this installation lacks. "
            f"It was made by release {manifest.release}: restore it with that or a later one, and the same apps."
        )


def rebuild_empty(manifest: Manifest) -> dict[str, list[str]]:
    """Make the tables anew as they were at the backup, with no rows, and their triggers off until `finish`."""
    if others := set(MigrationRecorder(connection).applied_migrations()) - set(migrations()):
        raise _not_ours(f"the Django app {min(others)[0]}")
    filled = {table.name for table in ours() if table.name not in _of_models() and _run("TABLE {} LIMIT 1", table.name)}
    for table in ours():
        _run("DROP TABLE {} CASCADE", table.name)
    for (signature,) in db.rows(SQL["functions"], _ours()):
        db.rows(f"DROP FUNCTION IF EXISTS {signature} CASCADE")
    for name, _ in db.rows(SQL["sequences"], _ours()):
        _run("DROP SEQUENCE {}", name)
    executor = MigrationExecutor(connection)
    everything = executor.migration_plan(executor.loader.graph.leaf_nodes())
    wanted = set(manifest.migrations)
    executor.migrate([], plan=[step for step in everything if (step[0].app_label, step[0].name) in wanted])
    if lost := filled - {table.name for table in ours()}:
        raise _not_ours(f"the table {min(lost)}")
    made = columns_to_copy()
    if any(not set(columns) <= set(manifest.columns.get(name, ())) for name, columns in made.items()):
        raise BrokenBackup("The backup's tables are not those that its migrations make.")
    db.rows("SET CONSTRAINTS ALL IMMEDIATE")
    for name in made:
        _run("ALTER TABLE {} DISABLE TRIGGER USER", name)
    for partition in partitions.listed() if manifest.partitions else ():
        _run("DROP TABLE {}", partition.name)
    _run("TRUNCATE {}", made)
    for number in manifest.partitions:
        db.rows(SQL["attach_partition"], {"number": number})
    for name, column in _added_columns(manifest, made):
        # In binary, a value of any type loads as bytes.
        _run("ALTER TABLE {} ADD COLUMN {} bytea", name, column)
    db.rows("SET CONSTRAINTS ALL DEFERRED")
    return made


def left_out(manifest: Manifest, made: dict[str, list[str]]) -> list[str]:
    """The tables and columns that somebody had added by hand. A backup has no schema to make them from."""
    return sorted([*(manifest.columns.keys() - made.keys()), *map(".".join, _added_columns(manifest, made))])


def load(name: str, columns: list[str], chunks: Iterable[bytes]) -> None:
    statement = _statement("COPY {} ({}) FROM STDIN (FORMAT binary)", name, columns)
    try:
        with psycopg.Cursor(connection.connection).copy(statement) as stream:
            for chunk in chunks:
                stream.write(chunk)
    except (psycopg.DataError, psycopg.IntegrityError) as error:
        raise BrokenBackup(f"The backup's rows do not fit the table {name} ({type(error).__name__}).") from None


def finish(manifest: Manifest, made: dict[str, list[str]]) -> None:
    db.rows("SET CONSTRAINTS ALL IMMEDIATE")
    for name, column in _added_columns(manifest, made):
        _run("ALTER TABLE {} DROP COLUMN {}", name, column)
    for name in made:
        _run("ALTER TABLE {} ENABLE TRIGGER USER", name)
    for name, _ in db.rows(SQL["sequences"], _ours()):
        if name in manifest.sequences:
            db.rows(SQL["set_sequence"], [name, manifest.sequences[name]])
    statistics.keep_personal_columns_out()
    _run("ANALYZE {}", made)


def _added_columns(manifest: Manifest, made: dict[str, list[str]]) -> list[tuple[str, str]]:
    return [(name, column) for name in made for column in manifest.columns[name] if column not in made[name]]


def _not_ours(what: str) -> InvalidTransition:
    return InvalidTransition(f"This database holds {what}, and a restore never overwrites data. Use an empty one.")


def _of_models() -> set[str]:
    return {model._meta.db_table for model in apps.get_models(include_auto_created=True)} | {MIGRATIONS}


def _ours() -> dict[str, str]:
    labels = {app.label for app in apps.get_app_configs() if not app.name.startswith("django.")}
    return {"ours": f"^({'|'.join(map(re.escape, sorted(_of_models() | labels)))})(_|$)"}


def _run(template: str, *names: str | Iterable[str]) -> list[db.Row]:
    return db.rows(_statement(template, *names))


def _statement(template: str, *names: str | Iterable[str]) -> str:
    """Fill each `{}` with a quoted name, or with a list of them."""
    lists = [[each] if isinstance(each, str) else each for each in names]
    return Statement(template).format(*(Statement(", ").join(map(Identifier, each)) for each in lists)).as_string()
