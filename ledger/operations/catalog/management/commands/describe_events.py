from typing import Any

from ledger.cli.base import LedgerCommand
from ledger.operations.catalog import reference


class Command(LedgerCommand):
    help = "Print the reference of all event types, as Markdown."
    needs_installation = False

    def handle(self, **options: Any) -> None:
        self.stdout.write(reference.markdown())
