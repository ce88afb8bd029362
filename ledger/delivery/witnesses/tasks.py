from typing import Any

from celery import shared_task, signals

from ledger import broker
from ledger.delivery.witnesses import rounds
from ledger.log import cosigned


@broker.every(seconds=cosigned.ROUND_SECONDS)
@shared_task(name="ledger.ask_witnesses")
def ask_witnesses(everyone: bool = False) -> None:
    rounds.start(everyone=everyone)


@signals.worker_ready.connect
def ask_everyone(**kwargs: Any) -> None:
    """A restored database believes that its witnesses are up to date."""
    broker.hint(ask_witnesses, True)
