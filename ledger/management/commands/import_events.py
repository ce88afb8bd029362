import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from ledger.ids import checked_id
from ledger.importing import BadLine, Tally, import_lines
from ledger.log import relay
from ledger.management.base import LedgerCommand, progress_bar


class Command(LedgerCommand):
    help = "Import JSON Lines, one new event a line. Lines that are already there are passed over."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="the file, or - for standard input")
        parser.add_argument("--source", metavar="NAME", help="where the events come from; kept as their origin")

    def handle(self, *, file: str, source: str | None, **options: Any) -> None:
        source = None if source is None else checked_id(source, "--source")
        tally = Tally()
        with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as lines:
            size = os.fstat(lines.fileno()).st_size or None
            try:
                with progress_bar("Importing") as show:
                    path = file if file == "-" else str(Path(file).resolve())
                    import_lines(lines, tally, path=path, source=source, progress=lambda: show(tally.bytes_read, size))
            except BadLine as error:
                relay.seal()
                raise CommandError(f"{error}. The lines before it are kept: {self._summary(tally)}") from error
        relay.seal()
        self.stdout.write(f"Imported {self._summary(tally)}")

    def _summary(self, tally: Tally) -> str:
        return f"{tally.added} new events; {tally.repeated} were already there."
