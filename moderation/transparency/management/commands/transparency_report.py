from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from ledger.cli.base import LedgerCommand
from ledger.formats.checkpoint import Checkpoint
from ledger.log import relay
from moderation.transparency.report import files, overview, services
from moderation.transparency.report.year import Year, size_of


class Command(LedgerCommand):
    help = (
        "Write a year's transparency report: the EU's sheets as CSV, index.html, and the checkpoint it was counted at."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path, help="made if need be; an earlier report in it is replaced")
        parser.add_argument("--year", type=int, required=True, help="a calendar year, in UTC")
        parser.add_argument(
            "--checkpoint", type=Path, metavar="FILE", help=f"count at an earlier report's {files.CHECKPOINT}"
        )

    def handle(self, *, folder: Path, year: int, checkpoint: Path | None, **options: Any) -> None:
        relay.seal()
        counted = Year(year, size_of(Checkpoint.read(checkpoint)) if checkpoint else None)
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.of(counted).items():
            (folder / name).write_bytes(content)
        services.note_as_made(counted)
        self.stdout.write(
            f"Wrote the report for {year} to {folder}, counted at the checkpoint of size {counted.checkpoint.size}."
        )
        for gap in overview.gaps(counted):
            self.stdout.write(gap)
