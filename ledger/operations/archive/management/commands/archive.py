from typing import Any

from django.core.management.base import CommandParser

from ledger.cli.base import LedgerCommand
from ledger.formats import times
from ledger.log import relay


class Command(LedgerCommand):
    help = "Move the sealed events that were recorded before a date to Parquet files in storage."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--before", required=True, metavar="DATE", help="a date (midnight UTC) or a time with a zone"
        )

    def handle(self, *, before: str, **options: Any) -> None:
        moment = times.moment_or_date(before, "--before")
        relay.seal()
        result = self.run_job("archive", "Archiving", before=moment.isoformat()).result
        relay.seal()
        if result["events"]:
            self.stdout.write("Archived {events} events in {segments} segment(s), {bytes:,} bytes.".format(**result))
        else:
            self.stdout.write(f"Archived 0 events: PostgreSQL holds none that was recorded before {before}.")
