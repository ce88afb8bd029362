from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db import DatabaseError, connection, transaction
from psycopg import sql

from ledger import db
from ledger.cli.base import LedgerCommand

SQL = db.queries(db.__file__, "grants")


class Command(LedgerCommand):
    help = "Give a database role what ModLedger needs to run, and no way to change history. Run it as the owner."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("role")

    def handle(self, *, role: str, **options: Any) -> None:
        standing = db.rows(SQL["standing"], [role])
        if not standing:
            raise CommandError(f"The database has no role named {role}.")
        if standing[0][0]:
            raise CommandError(f"{role} owns the tables or is a superuser, so no grant can restrict it.")
        statements = [sql.SQL(SQL["grant"]).format(role=sql.Identifier(role))]
        for table, refused in db.rows(SQL["protected"]):
            names = {"table": sql.Identifier(table), "role": sql.Identifier(role)}
            statements.append(sql.SQL(SQL["revoke"]).format(rights=sql.SQL(refused), **names))
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                for statement in statements:
                    cursor.execute(statement)
                    self.stdout.write(statement.as_string())
        except DatabaseError as error:
            raise CommandError(f"Run this as the role that owns the tables: {error}") from error
