import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import IO, Any

from django.core.management.base import CommandError, CommandParser

from ledger.cli.base import LedgerCommand, opened_input, progress_bar
from ledger.errors import Invalid, LedgerError
from ledger.log import relay
from moderation.external import dates, importer
from moderation.external.rows import Options


class Command(LedgerCommand):
    help = "Import decisions that were taken elsewhere, from CSV or JSON Lines. What is there is passed over."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="the file, or - for standard input")
        parser.add_argument("--check", action="store_true", help="report every bad row, and record nothing")
        parser.add_argument("--date-order", choices=dates.ORDERS, help="how to read a date such as 01/02/2019")
        parser.add_argument("--time-zone", metavar="ZONE", help="of the times that name none, such as Europe/Berlin")
        parser.add_argument("--encoding", help="if the file is not Unicode, such as cp1252")
        parser.add_argument("--ignore-other-columns", action="store_true", help="even where one might hold ends_at")
        parser.add_argument("--skip-bad-rows", action="store_true", help="import the good rows even if some are bad")

    def handle(self, *, file: str, check: bool, skip_bad_rows: bool, **given: Any) -> None:
        options = Options(**{field.name: given[field.name] for field in fields(Options)})
        with _seekable(file) as source:
            try:
                tally = self._pass(source, options, check=True, report=check or not skip_bad_rows)
            except Invalid as error:
                raise CommandError(f"{error} Nothing was recorded.") from error
            # Half a file could hold a ban without the row that ends it.
            imported = not check and (skip_bad_rows or not tally.bad)
            if imported:
                tally = self._pass(source, options, check=False, report=True)
                relay.seal()
        self.stdout.write("\n".join(tally.sentences(imported=imported)))
        if tally.warning:
            self.stdout.write(self.style.WARNING(f"Warning: {tally.warning}"))
        if tally.bad and not imported:
            raise CommandError("Nothing was recorded. Correct the bad rows, or import the rest with --skip-bad-rows.")
        if check:
            self.stdout.write("Nothing was recorded.")

    def _pass(self, source: IO[bytes], options: Options, *, check: bool, report: bool) -> importer.Tally:
        def on_bad_row(line: int, error: LedgerError) -> None:
            if report:
                self.stderr.write(f"Line {line}: {error}")

        size = source.seek(0, 2)
        with progress_bar("Checking" if check else "Importing") as show:
            return importer.run(
                source, options, check=check, on_bad_row=on_bad_row, progress=lambda _: show(source.tell(), size)
            )


@contextmanager
def _seekable(name: str) -> Iterator[IO[bytes]]:
    """The file is read twice, so a pipe is copied first."""
    with opened_input(name) as (file, _), tempfile.TemporaryFile() as copy:
        if not file.seekable():
            shutil.copyfileobj(file, copy)
        yield file if file.seekable() else copy
