import sys
import warnings
from typing import Any

from celery.exceptions import SecurityWarning
from django.core.management.base import CommandParser

from config.celery import app
from ledger.cli.base import LedgerCommand


class Command(LedgerCommand):
    help = "Run a Celery worker until stopped."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--concurrency", type=int, default=12, help="how many tasks run at once")

    def handle(self, *, concurrency: int, **options: Any) -> None:
        # Messages are JSON, so the warning against unpickling as root does not apply.
        warnings.filterwarnings("ignore", category=SecurityWarning)
        alone: dict[str, Any] = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        worker = app.Worker(
            pool_cls="threads", concurrency=concurrency, quiet=True, loglevel="WARNING", redirect_stdouts=False, **alone
        )
        worker.start()
        if worker.exitcode:
            sys.exit(worker.exitcode)
