"""Reading and writing aggregates' rows. Only the recorder, replay and erasure write through this."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models
from psycopg import sql

from ledger import db
from ledger.aggregates import Aggregate
from ledger.db import units
from ledger.formats.ids import stream_of
from ledger.store import heads
from ledger.store.heads import Head

SQL = db.queries(__file__, "state_rows")
ADD_LOOKUPS = db.queries(__file__, "lookups")["add"]
_HEAD_COLUMNS = len(heads.COLUMNS.split(","))
# The driver takes these as they are, which saves a third of a write's time.
_PLAIN_FIELDS = (models.TextField, models.BooleanField, models.IntegerField, models.DateTimeField)


class Table:
    def __init__(self, model: type[Aggregate]) -> None:
        self.model = model
        self.fields: list[Any] = [field for field in model._meta.concrete_fields if not field.generated]
        self.names = [field.attname for field in self.fields]
        self._values_of = attrgetter(*self.names)
        self._adapted = [(n, field) for n, field in enumerate(self.fields) if not isinstance(field, _PLAIN_FIELDS)]
        # Django's own conversions, such as JSON's, expect what the text format gives.
        self.binary = not any(hasattr(field, "from_db_value") for field in self.fields)
        columns = [sql.Identifier(field.column) for field in self.fields]
        parts = {
            "table": sql.Identifier(model._meta.db_table),
            "type": sql.Literal(model.aggregate_type),
            "columns": sql.SQL(", ").join(columns),
            "values": sql.SQL(", ").join(sql.Placeholder() for _ in columns),
            "excluded": sql.SQL(", ").join(sql.SQL("excluded.") + column for column in columns),
        }
        self.sql = {name: sql.SQL(query).format(**parts).as_string() for name, query in SQL.items()}

    def load(self, ids: Collection[str]) -> dict[str, Aggregate]:
        if len(ids) == 1:
            rows = db.rows(self.sql["one"], list(ids), hot=True, binary=self.binary)
        else:
            rows = db.rows(self.sql["many"], [list(ids)], binary=self.binary)
        return {state.id: state for state in map(self.from_db, rows)}

    def store(self, states: Collection[Aggregate]) -> None:
        """Several times as fast as upserts. The caller holds their heads, so no row appears in between."""
        db.rows(self.sql["remove"], [[state.id for state in states]])
        db.copy(self.sql["copy"], (), map(self.to_db, states))

    def remove(self, ids: Collection[str]) -> None:
        db.rows(self.sql["remove"], [list(ids)])
        after_store([])

    def from_db(self, row: db.Row) -> Aggregate:
        values = list(row)
        for n, field in self._adapted:
            if hasattr(field, "from_db_value"):
                values[n] = field.from_db_value(values[n], None, connections[DEFAULT_DB_ALIAS])
        return self.model.of(zip(self.names, values, strict=True))

    def to_db(self, state: Aggregate) -> list[Any]:
        values = list(self._values_of(state))
        for n, field in self._adapted:
            values[n] = field.get_db_prep_save(values[n], connections[DEFAULT_DB_ALIAS])
        return values


@cache
def table(model: type[Aggregate]) -> Table:
    return Table(model)


def load_with_heads(
    source: db.Statement, models: Collection[type[Aggregate]], *, locking: bool, hot: bool, largest: int | None = None
) -> list[tuple[Head, Aggregate | None]]:
    """Run a query for heads, and read their rows in the same statement, right or wrong.

    It leaves out the rows of aggregates whose `largest` event is larger.
    """
    tables, query, binary = _with_rows(source[0], frozenset(models), locking, largest)
    found = []
    for row in db.rows(query, source[1], hot=hot, binary=binary):
        state, start = None, _HEAD_COLUMNS
        for each in tables:
            if row[start + each.names.index("id")] is not None:
                state = each.from_db(row[start : start + len(each.names)])
            start += len(each.names)
        found.append((Head(*row[:_HEAD_COLUMNS]), state))
    return found


@lru_cache(maxsize=256)
def _with_rows(
    source: str, models: frozenset[type[Aggregate]], locking: bool, largest: int | None
) -> tuple[list[Table], str, bool]:
    tables = [table(model) for model in sorted(models, key=lambda model: model.aggregate_type)]
    # Locking a row gives its newest version, though the statement began before the head's last holder committed.
    ending = ("" if largest is None else f"AND head.largest <= {largest} ") + (
        "FOR NO KEY UPDATE" if locking else "OFFSET 0"
    )
    joins = "".join(
        f" LEFT JOIN LATERAL ({each.sql['of_head']} {ending}) row{n} ON true" for n, each in enumerate(tables)
    )
    query = f"WITH head AS ({source}) SELECT * FROM head{joins}"  # noqa: S608
    return tables, query, all(each.binary for each in tables)


def store(states: Collection[Aggregate]) -> None:
    for model, group in _by_model(states).items():
        table(model).store(group)
    add_lookups(states)
    after_store(states)


def upserts(states: Collection[Aggregate]) -> list[db.Statement]:
    """As `store`, in steps for the recorder's one statement. The caller then calls `after_store`."""
    rows = [(table(type(state)).sql["upsert"], table(type(state)).to_db(state)) for state in states]
    return [*rows, *_lookup_entries(states)]


def after_store(states: Iterable[Aggregate]) -> None:
    for unit in units.enclosing():
        unit.locked.clear()
    for model, group in _by_model(states).items():
        model.after_store(group)


def add_lookups(states: Iterable[Aggregate]) -> None:
    for statement, params in _lookup_entries(states):
        db.rows(f"WITH appended AS (SELECT) {statement}", params)


def _lookup_entries(states: Iterable[Aggregate]) -> list[db.Statement]:
    entries = [
        (key, stream_of(state.aggregate_type, state.id))
        for state in states
        for lookup in state.lookups
        for key in lookup.keys_of(state)
    ]
    return [(ADD_LOOKUPS, list(map(list, zip(*entries, strict=True))))] if entries else []


def _by_model(states: Iterable[Aggregate]) -> dict[type[Aggregate], list[Aggregate]]:
    by_model = defaultdict(list)
    for state in states:
        by_model[type(state)].append(state)
    return by_model
