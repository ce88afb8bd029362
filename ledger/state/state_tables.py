"""Reading and writing aggregates' rows. Only the recorder, replay and erasure write through this."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models
from psycopg import sql

from ledger import db
from ledger.aggregates import Aggregate

SQL = db.queries(__file__, "state_rows")
# The driver takes these as they are, which saves a third of a write's time.
_PLAIN_FIELDS = (models.TextField, models.BooleanField, models.IntegerField, models.DateTimeField)


class Table:
    def __init__(self, model: type[Aggregate]) -> None:
        self.model = model
        self.fields: list[Any] = [field for field in model._meta.concrete_fields if not field.generated]
        self.names = [field.attname for field in self.fields]
        self._adapted = [(n, field) for n, field in enumerate(self.fields) if not isinstance(field, _PLAIN_FIELDS)]
        # Django's own conversions, such as JSON's, expect what the text format gives.
        self._binary = not any(hasattr(field, "from_db_value") for field in self.fields)
        columns = [sql.Identifier(field.column) for field in self.fields]
        parts = {
            "table": sql.Identifier(model._meta.db_table),
            "columns": sql.SQL(", ").join(columns),
            "values": sql.SQL(", ").join(sql.Placeholder() for _ in columns),
            "excluded": sql.SQL(", ").join(sql.SQL("excluded.") + column for column in columns),
        }
        self._sql = {name: sql.SQL(query).format(**parts).as_string() for name, query in SQL.items()}

    def load(self, ids: Collection[str]) -> dict[str, Aggregate]:
        if len(ids) == 1:
            rows = db.rows(self._sql["one"], list(ids), hot=True, binary=self._binary)
        else:
            rows = db.rows(self._sql["many"], [list(ids)], binary=self._binary)
        states = [self.model.from_db(DEFAULT_DB_ALIAS, self.names, self._from_db(row)) for row in rows]
        return {state.id: state for state in states}

    def store(self, states: list[Aggregate]) -> None:
        if len(states) == 1:
            db.rows(self._sql["upsert"], self._to_db(states[0]), hot=True)
        else:
            db.run_many(self._sql["upsert"], [self._to_db(state) for state in states])
        self.model.after_store(states)

    def remove(self, ids: Collection[str]) -> None:
        db.rows(self._sql["remove"], [list(ids)])

    def _from_db(self, row: db.Row) -> list[Any]:
        values = list(row)
        for n, field in self._adapted:
            if hasattr(field, "from_db_value"):
                values[n] = field.from_db_value(values[n], None, connections[DEFAULT_DB_ALIAS])
        return values

    def _to_db(self, state: Aggregate) -> list[Any]:
        values = [getattr(state, name) for name in self.names]
        for n, field in self._adapted:
            values[n] = field.get_db_prep_save(values[n], connections[DEFAULT_DB_ALIAS])
        return values


@cache
def table(model: type[Aggregate]) -> Table:
    return Table(model)


def store(states: Iterable[Aggregate]) -> None:
    by_model: defaultdict[type[Aggregate], list[Aggregate]] = defaultdict(list)
    for state in states:
        by_model[type(state)].append(state)
    for model, group in by_model.items():
        table(model).store(group)
