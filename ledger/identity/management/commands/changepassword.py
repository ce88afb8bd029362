from typing import Any

from django.core.management.base import CommandParser

from ledger.cli.base import LedgerCommand
from ledger.identity import accounts, services
from ledger.identity.management import prompts


class Command(LedgerCommand):
    help = "Type a new password for a staff account, and end its sessions."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")

    def handle(self, *, username: str, **options: Any) -> None:
        staff = accounts.get(username)
        services.reset_password(staff_id=staff.id, password=prompts.ask_new_password())
        self.stdout.write(f"Changed the password of {staff}.")
