from celery import shared_task

from ledger import broker
from ledger.jobs import open_imports
from ledger.runtime import context
from moderation.member_pages import alerts, mail


@broker.every(seconds=60)
@shared_task(name="moderation.alert_staff")
@open_imports.waits
def alert_staff() -> None:
    if mail.is_set_up():
        with context.acting(recorded_by="system:beat"):
            alerts.of_failed_verification()
            alerts.of_deadlines()
