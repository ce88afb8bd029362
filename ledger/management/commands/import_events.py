from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from ledger.cli.base import LedgerCommand, opened_input, progress_bar
from ledger.formats.ids import checked_id
from ledger.log import relay
from ledger.operations.bundles import importer as bundles
from ledger.operations.bundles.bundle_verifier import trusted_keys
from ledger.operations.bundles.lines import OPENING
from ledger.operations.imports import BadLine, Tally, import_lines


class Command(LedgerCommand):
    help = "Import JSON Lines, one new event a line, or another ledger's bundle. What is there is passed over."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="the file, or - for standard input")
        parser.add_argument("--source", metavar="NAME", help="where the events come from; kept as their origin")
        parser.add_argument("--key", metavar="VKEY", help="for a bundle: its ledger's verifier key, or a file with it")

    def handle(self, *, file: str, source: str | None, key: str | None, **options: Any) -> None:
        source = None if source is None else checked_id(source, "--source")
        if key is None:
            self._lines(file, source)
        else:
            self._bundle(file, source, key)

    def _bundle(self, file: str, source: str | None, key: str) -> None:
        trusted = trusted_keys(key)
        with opened_input(file) as (bundle, size), progress_bar("Importing") as show:
            total = size and size * bundles.PASSES
            counts = bundles.import_bundle(bundle, trusted, source=source, progress=lambda done: show(done, total))
        relay.seal()
        self.stdout.write(bundles.summary(counts))

    def _lines(self, file: str, source: str | None) -> None:
        tally = Tally()
        with opened_input(file) as (lines, size):
            if lines.peek().startswith(OPENING):
                raise CommandError("This is a bundle. Give its ledger's verifier key with --key.")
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
