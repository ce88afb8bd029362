import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

from django.core.management.base import CommandError, CommandParser

from ledger.cli.base import LedgerCommand, progress_bar
from ledger.formats.checkpoint import Checkpoint
from ledger.log import relay
from ledger.operations.bundles import exporter
from ledger.runtime import durable


class Command(LedgerCommand):
    help = "Write a bundle: stored events with a checkpoint and proofs, signed as a whole. It shows who reported whom."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="the file, or - for standard output")
        parser.add_argument(
            "--aggregate", nargs=2, action="append", metavar=("TYPE", "ID"), help="only this one; repeat it for more"
        )
        parser.add_argument(
            "--readable", action="store_true", help="add the files, and the keys to personal data that is not erased"
        )
        parser.add_argument(
            "--checkpoint", type=Path, metavar="FILE", help="an auditor's saved checkpoint, to prove growth from"
        )

    def handle(self, *, file: str, aggregate: Any, readable: bool, checkpoint: Path | None, **options: Any) -> None:
        since = Checkpoint.read(checkpoint) if checkpoint else None
        relay.seal()
        with _whole_or_nothing(file) as output, progress_bar("Exporting") as show:
            header = exporter.begin(aggregates=aggregate, readable=readable, since=since)
            output.writelines(exporter.bundle(header, show))
        relay.seal()
        size = Checkpoint.parse(header.checkpoint).size
        scope = f"{len(header.aggregates)} aggregates" if header.aggregates else f"{size} events"
        if file != "-":
            self.stdout.write(f"Exported {scope} to {file}. It verifies with the key {header.verifier_keys[0]}")
            self.stdout.write("It shows, by id, who reported whom and who decided what. Share it with care.")
            if readable:
                self.stdout.write("It holds the keys to personal data, and no erasure reaches it. Delete it after use.")


def _whole_or_nothing(name: str) -> AbstractContextManager[IO[bytes]]:
    path = Path(name)
    if name == "-":
        return nullcontext(sys.stdout.buffer)
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise CommandError(f"{name}: It must be a file in a folder that exists.")
    return durable.replacing(path)
