from celery import shared_task

from ledger import broker
from ledger.jobs import open_imports
from moderation.services import suspensions


@broker.every(seconds=10)
@shared_task(name="moderation.record_expired_suspensions")
@open_imports.waits
def record_expired_suspensions() -> None:
    while suspensions.record_expiries() and not broker.worker_is_stopping():
        pass
