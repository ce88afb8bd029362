from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from ledger.cli.base import LedgerCommand
from ledger.operations.catalog import frozen


class Command(LedgerCommand):
    help = "Keep a frozen payload of each event type and version, and refuse changes that old events would not survive."
    needs_installation = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path, help="where the fixtures are; ModLedger's own is tests/frozen_events")
        parser.add_argument("--check", action="store_true", help="add nothing; exit with 1 if one is missing")

    def handle(self, *, folder: Path, check: bool, **options: Any) -> None:
        for path in () if check else frozen.freeze(folder):
            self.stdout.write(f"Added {path}")
        if problems := frozen.problems(folder):
            raise CommandError("\n".join(problems))
        self.stdout.write("Every event type and version is frozen, and still decodes.")
