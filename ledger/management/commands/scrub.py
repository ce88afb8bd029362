from typing import Any

from django.core.management.base import CommandError

from ledger.management.base import LedgerCommand
from ledger.scrub import history, job


class Command(LedgerCommand):
    help = "Clear what erasures left in PostgreSQL's files, now. Writes go on meanwhile."

    def handle(self, **options: Any) -> None:
        result = self.run_job(job.KIND, "Scrubbing").result
        for place in history.PLACES:
            self.stdout.write(
                f"{history.LABELS[place]}: {'cleared' if place in result['cleared'] else 'out of reach'}."
            )
        if tables := result["tables_out_of_reach"]:
            raise CommandError(
                f"Not rewritten: {', '.join(tables)}. Run this as the role that owns the tables. One that has a view "
                "or a publication is left for you to rewrite, with VACUUM FULL."
            )
