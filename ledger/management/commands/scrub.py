from typing import Any

from django.core.management.base import CommandError

from ledger.cli.base import LedgerCommand
from ledger.erasure import scrub_history
from ledger.operations.scrub import tasks


class Command(LedgerCommand):
    help = "Clear what erasures left in PostgreSQL's files, now. Writes go on meanwhile."

    def handle(self, **options: Any) -> None:
        result = self.run_job(tasks.KIND, "Scrubbing").result
        for place in scrub_history.PLACES:
            self.stdout.write(
                f"{scrub_history.LABELS[place]}: {'cleared' if place in result['cleared'] else 'out of reach'}."
            )
        if tables := result["tables_out_of_reach"]:
            raise CommandError(
                f"Not rewritten: {', '.join(tables)}. Run this as the role that owns the tables. One that has a view "
                "or a publication is left for you to rewrite, with VACUUM FULL."
            )
