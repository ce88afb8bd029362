import signal
from threading import Event
from typing import Any

from ledger.cli.base import LedgerCommand
from ledger.log import relay


class Command(LedgerCommand):
    help = "Seal new events and sign checkpoints until stopped. Several may run at once."

    def handle(self, **options: Any) -> None:
        stop = Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        relay.run(stop)
