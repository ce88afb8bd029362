from celery import shared_task

from ledger import broker
from ledger.bundles import arriving
from moderation.services import suspensions


@broker.every(seconds=10)
@shared_task(name="moderation.record_expired_suspensions")
@arriving.waits
def record_expired_suspensions() -> None:
    while suspensions.record_expiries() and not broker.worker_is_stopping():
        pass
