import os
from typing import Any

from django.core.management.base import CommandError, CommandParser

from ledger import access
from ledger.cli.base import LedgerCommand
from ledger.identity import services
from ledger.identity.management import prompts


class Command(LedgerCommand):
    help = "Create a staff account with the owner role."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--username", default=os.environ.get("DJANGO_SUPERUSER_USERNAME"))
        parser.add_argument("--email", help="ignored: staff accounts have none")
        parser.add_argument(
            "--noinput",
            "--no-input",
            action="store_false",
            dest="interactive",
            help="take the password from DJANGO_SUPERUSER_PASSWORD, or else generate and print one",
        )

    def handle(self, *, username: str | None, interactive: bool, **options: Any) -> None:
        if not (username or interactive):
            raise CommandError("--noinput needs --username or DJANGO_SUPERUSER_USERNAME.")
        username = username or prompts.ask(input, "Username: ")
        chosen = prompts.ask_new_password() if interactive else os.environ.get("DJANGO_SUPERUSER_PASSWORD")
        password = services.new_password() if chosen is None else chosen
        owner = services.create_staff(username=username, password=password, roles=[access.OWNER])
        self.stdout.write(f"Created the owner {owner}.")
        if chosen is None:
            self.stdout.write(f"Password: {password}   (shown only this once)")
