from celery import shared_task

from ledger import broker
from ledger.identity import rate_limits


@broker.every(seconds=600)
@shared_task(name="identity.sweep")
def sweep() -> None:
    rate_limits.drop_ended_windows()
