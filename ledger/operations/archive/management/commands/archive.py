from typing import Any

from django.core.management.base import CommandParser

from ledger.cli.base import LedgerCommand
from ledger.formats import times
from ledger.log import relay
from ledger.operations.archive import services


class Command(LedgerCommand):
    help = "Move the sealed events that were recorded before a date to Parquet files in storage."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--before", required=True, metavar="DATE", help="a date (midnight UTC) or a time with a zone"
        )
        parser.add_argument("--dry-run", action="store_true", help="say how much would move, and move nothing")

    def handle(self, *, before: str, dry_run: bool, **options: Any) -> None:
        moment = times.moment_or_date(before, "--before")
        relay.seal()
        if dry_run:
            summary = "Would archive {events} events, with {bytes:,} bytes of payloads. {staying} would stay."
            self.stdout.write(summary.format(**services.preview(moment)._asdict()))
            return
        result = self.run_job("archive", "Archiving", before=moment.isoformat()).result
        relay.seal()
        if result["events"]:
            self.stdout.write("Archived {events} events in {segments} segment(s), {bytes:,} bytes.".format(**result))
        else:
            self.stdout.write(f"Archived 0 events: PostgreSQL holds none that was recorded before {before}.")
        if result.get("freed_bytes"):
            self.stdout.write("PostgreSQL gave {freed_bytes:,} bytes back to the disk.".format(**result))
        if "not_freed" in result:
            self.stdout.write(
                "Not all the space is free yet, and a worker will try again. {not_freed}".format(**result)
            )
