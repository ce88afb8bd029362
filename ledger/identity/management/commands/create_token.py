from typing import Any

from django.core.management.base import CommandParser

from ledger import access
from ledger.cli.base import LedgerCommand
from ledger.formats import times
from ledger.identity import services


class Command(LedgerCommand):
    help = "Create an API token and print it. It cannot be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="what the token is for")
        parser.add_argument("--role", required=True, help=f"{', '.join(access.ROLES)}, or a role that you defined")
        parser.add_argument("--expires", metavar="DATE", help="when it stops working")

    def handle(self, *, name: str, role: str, expires: str | None, **options: Any) -> None:
        expires_at = (
            services.still_to_come(times.moment_or_date(expires, "--expires"), "--expires") if expires else None
        )
        self.stdout.write(services.create_token(name=name, role=role, expires_at=expires_at)[1])
