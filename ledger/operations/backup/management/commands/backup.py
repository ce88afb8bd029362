from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from ledger.cli.base import LedgerCommand
from ledger.operations.keys import keys_file


class Command(LedgerCommand):
    help = "Write an encrypted copy of the database, the files and the archive. The keys are not in it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        keys = parser.add_mutually_exclusive_group()
        keys.add_argument("--keys", type=Path, metavar="FILE", help="also write the keys, to this file")
        keys.add_argument("--no-keys", action="store_true", help="write no keys file, as is the default")

    def handle(self, *, file: Path, keys: Path | None, **options: Any) -> None:
        if keys and keys.resolve() == file.resolve():
            raise CommandError("The keys need a file of their own.")
        for path in filter(None, (file, keys)):
            if path.exists() and not (path == keys and keys_file.is_current(path)):
                raise CommandError(f"{path} already exists.")
            if not path.parent.is_dir():
                raise CommandError(f"There is no folder {path.parent}.")
        if keys:
            # First, so that the backup holds the record of it.
            keys_file.export(keys)
            keys_file.record_export(keys_file.Keys.here())
        result = self.run_job("backup", "Backing up", file=str(file.absolute()), with_keys=bool(keys)).result
        self.stdout.write("Wrote {file}: {events} sealed events and {files} file(s), {bytes:,} bytes.".format(**result))
        if keys:
            self.stdout.write(f"The keys are a separate file, {keys}. The backup cannot be opened without it.")
            self.stdout.write("Keep the two in different places: together they open everything.")
        elif not keys_file.is_exported():
            raise CommandError(
                "The backup cannot be opened without the keys, and the current ones have never been exported. "
                "Run `modledger keys export FILE` once, and keep that file apart from the backups."
            )
        else:
            self.stdout.write(
                f"The keys are not in it. It needs a keys file with the master key {result['master_id']}: "
                "`modledger keys export FILE` writes one."
            )
