import signal
import sys
import warnings
from typing import Any

from celery.apps import worker as celery_worker
from celery.exceptions import SecurityWarning
from django.core.management.base import CommandParser

from config.celery import app
from ledger.cli.base import LedgerCommand


class Worker(celery_worker.Worker):
    def install_platform_tweaks(self, worker: Any) -> None:
        """Celery's own handlers would print at SIGTERM, fail at Ctrl-C, and restart at SIGHUP."""
        on_hang_up = signal.getsignal(signal.SIGHUP)
        super().install_platform_tweaks(worker)
        signal.signal(signal.SIGHUP, on_hang_up)
        celery_worker.install_worker_term_handler(worker, verbose=False)  # type: ignore[attr-defined]
        celery_worker.install_worker_int_handler(worker, exitcode=0)  # type: ignore[attr-defined]


class Command(LedgerCommand):
    help = "Run a Celery worker until stopped."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--concurrency", type=int, default=12, help="how many tasks run at once")

    def handle(self, *, concurrency: int, **options: Any) -> None:
        # Messages are JSON, so the warning against unpickling as root does not apply.
        warnings.filterwarnings("ignore", category=SecurityWarning)
        alone: dict[str, Any] = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        worker = Worker(
            app=app,
            pool_cls="threads",
            concurrency=concurrency,
            quiet=True,
            loglevel="WARNING",
            redirect_stdouts=False,
            **alone,
        )
        worker.start()
        if worker.exitcode:
            sys.exit(worker.exitcode)
