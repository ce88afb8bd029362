from typing import Any

from django.core.management.base import CommandParser

from attachments.storage import sweep
from ledger.cli.base import LedgerCommand


class Command(LedgerCommand):
    help = "Remove stored attachment files that are a day old and that no event accounts for."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--force", action="store_true", help="even if they outnumber the recorded files")

    def handle(self, *, force: bool, **options: Any) -> None:
        result = self.run_job(sweep.KIND, "Sweeping", force=force).result
        self.stdout.write(
            f"Removed {result['removed']} of {result['strays']} stray files, and {result['returned']} deleted ones "
            f"that had come back; {result['recorded'] - result['returned']} are kept as recorded."
        )
