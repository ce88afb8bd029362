from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from ledger.keys import portable
from ledger.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Write an encrypted copy of the database, the files and the archive, and the keys as a separate file."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        keys = parser.add_mutually_exclusive_group()
        keys.add_argument("--keys", type=Path, metavar="FILE", help="where to write the keys; FILE.keys by default")
        keys.add_argument("--no-keys", action="store_true", help="write no keys file: you have saved one already")

    def handle(self, *, file: Path, keys: Path | None, no_keys: bool, **options: Any) -> None:
        keys = None if no_keys else keys or Path(f"{file}.keys")
        if keys and keys.resolve() == file.resolve():
            raise CommandError("The keys need a file of their own.")
        for path in filter(None, (file, keys)):
            if path.exists():
                raise CommandError(f"{path} already exists.")
            if not path.parent.is_dir():
                raise CommandError(f"There is no folder {path.parent}.")
        result = self.run_job("backup", "Backing up", file=str(file.absolute()), with_keys=bool(keys)).result
        self.stdout.write("Wrote {file}: {events} sealed events and {files} file(s), {bytes:,} bytes.".format(**result))
        if keys:
            portable.export(keys)
            self.stdout.write(f"The keys are a separate file, {keys}. The backup cannot be opened without it.")
            self.stdout.write("Keep the two in different places: together they open everything.")
        else:
            self.stdout.write(
                f"The keys are not in it. It needs a keys file with the master key {result['master_id']}: "
                "`modledger keys export FILE` writes one."
            )
