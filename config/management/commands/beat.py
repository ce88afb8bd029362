from typing import Any

from config.celery import app
from ledger import broker
from ledger.cli.base import LedgerCommand


class Command(LedgerCommand):
    help = "Send scheduled tasks until stopped. Each is safe to repeat, so several may run."

    def handle(self, **options: Any) -> None:
        app.conf.beat_schedule = dict(broker.schedule)
        app.Beat(
            scheduler="celery.beat:Scheduler", quiet=True, loglevel="WARNING", redirect_stdouts=False, max_interval=1
        ).run()
