from typing import Any

from django.core.management.base import CommandParser

from ledger.cli.base import LedgerCommand
from ledger.operations.backup import loss


class Command(LedgerCommand):
    help = "Record that signed events were lost, and go on signing under a new log origin."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--presumed", action="store_true", help="although no checkpoint copy here shows a loss")

    def handle(self, *, presumed: bool, **options: Any) -> None:
        accepted = loss.accept(presumed=presumed)
        self.stdout.write(f"The loss is recorded. The log goes on from its {accepted.sealed_events} sealed events.")
        self.stdout.write(f"It has a new origin, and the verifier key is now {accepted.verifier_key}")
        self.stdout.write(
            "Give it to whoever checks the log, and write a new keys file with `modledger keys export FILE`."
        )
