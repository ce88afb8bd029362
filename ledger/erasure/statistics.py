"""Keeping personal columns and keys out of the planner's statistics, which quote sample values."""

import logging
from typing import Any, TypeVar

from django.apps import apps
from django.db import DatabaseError, transaction
from django.db.models import QuerySet
from psycopg.sql import SQL as Statement  # noqa: N811
from psycopg.sql import Identifier

from ledger import db
from ledger.aggregates import Aggregate

SQL = db.queries(__file__, "statistics")
T = TypeVar("T")

logger = logging.getLogger(__name__)


def personal_columns() -> dict[str, list[str]]:
    """By table. A model that is not an aggregate names its columns in `personal_fields` too."""
    found = {}
    for model in apps.get_models():
        names = model.personal_columns() if issubclass(model, Aggregate) else getattr(model, "personal_fields", ())
        if names and not model._meta.proxy:
            found[model._meta.db_table] = [str(f.column) for f in model._meta.concrete_fields if f.attname in names]
    return found


def looked_up(matching: "QuerySet[Any, T]", limit: int) -> list[T]:
    """The first rows that match on a personal column, by its index.

    With no statistics the planner expects one row in 200 to match. For a LIMIT it then scans the table, to its end.
    """
    with transaction.atomic():
        db.rows("SET LOCAL enable_seqscan = off")
        found = list(matching[:limit])
        db.rows("SET LOCAL enable_seqscan TO DEFAULT")
    return found


def keep_personal_columns_out() -> None:
    """Stop sampling them, and drop the samples that are there. It needs the tables' owner."""
    for table, columns in personal_columns().items():
        for column, column_type, is_sampled in db.rows(SQL["columns"], [table, columns]):
            alter = Statement("ALTER TABLE {} ALTER {}").format(Identifier(table), Identifier(column)).as_string()
            db.rows(f"{alter} SET STATISTICS 0")
            if is_sampled:
                try:
                    # The one way to drop them without a superuser. The type is the same, so no row is rewritten.
                    with transaction.atomic():
                        db.rows(f"{alter} TYPE {column_type}")
                except DatabaseError:
                    logger.warning(
                        "The statistics of %s.%s stay: drop the views on it, and migrate again.", table, column
                    )
        for index, number in db.rows(SQL["expressions"], [table, columns]):
            db.rows(f"ALTER INDEX {index} ALTER {number} SET STATISTICS 0")


def are_free_of_personal_columns() -> bool:
    return not any(db.rows(SQL["columns"], list(each)) for each in personal_columns().items())
