from typing import Any

from django.core.management.base import CommandError, CommandParser

from ledger.cli.base import LedgerCommand
from ledger.integrity import replay


class Command(LedgerCommand):
    help = "Rebuild state from the ledger: everything, one type, or one entity."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("aggregate_type", nargs="?", metavar="TYPE")
        parser.add_argument("aggregate_id", nargs="?", metavar="ID")
        parser.add_argument("--check", action="store_true", help="only list the drift; exit with 1 if there is any")

    def handle(self, *, aggregate_type: str | None, aggregate_id: str | None, check: bool, **options: Any) -> None:
        params = replay.params_for(aggregate_type, aggregate_id, check=check)
        job = self.run_job("replay", "Checking" if check else "Replaying", **params)
        note = replay.count_note(params)
        if not check:
            self.stdout.write(f"Replayed {job.done} entities; {job.result['repaired']} needed repair. {note}".strip())
            return
        for drift in job.result["drift"]:
            values = (
                "the value differs" if drift["personal"] else f"is {drift['stored']!r}, should be {drift['expected']!r}"
            )
            self.stdout.write(f"{drift['aggregate_type']} {drift['aggregate_id']!r}: {drift['field']}: {values}")
        if len(job.result["drift"]) == replay.DRIFT_LISTED:
            self.stdout.write(f"Only the first {replay.DRIFT_LISTED} differences are listed.")
        if job.result["drifted"]:
            raise CommandError(f"{job.result['drifted']} entities have drifted from the ledger. `replay` repairs them.")
        self.stdout.write(f"Checked {job.done} entities: no drift. {note}".strip())
