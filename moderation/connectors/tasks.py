from datetime import timedelta

from celery import shared_task
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from ledger import broker
from ledger.jobs import expiry
from ledger.jobs.kinds import job
from ledger.jobs.models import Job
from ledger.runtime import heartbeats
from moderation.connectors import backfill, enforcements, permissions, polling, sender
from moderation.connectors.models import Connection, Enforcement, Tombstone

# Longer than any backfill or late webhook takes.
TOMBSTONES_KEPT = timedelta(days=30)

job(
    backfill.JOB,
    title="Backfill a connection",
    permission=permissions.READ_CONNECTIONS,
    cancel_permission=permissions.OPERATE,
)(backfill.take_page)
job(enforcements.JOB, title="Enforce decisions", permission=permissions.READ_CONNECTIONS, persistent=True)(
    sender.send_next
)


@shared_task(name="connectors.poll")
def poll(name: str) -> None:
    polling.take_turn(name)


@broker.every(seconds=heartbeats.INTERVAL_SECONDS)
@shared_task(name="connectors.start_what_is_due")
def start_what_is_due() -> None:
    for name in polling.due().values_list("name", flat=True):
        broker.hint(poll, name)
    # One that was requested just as its connection's job ended has no job.
    pending = Enforcement.objects.filter(status=Enforcement.Status.PENDING).values("connection")
    for connection in Connection.objects.filter(status=Connection.Status.ACTIVE, id__in=pending):
        with transaction.atomic():
            enforcements.start_sending(connection.id)


@expiry.needed.register
def latest_backfills() -> QuerySet[Job]:
    """A connection's page shows its latest one, and the next goes on from where that stopped."""
    return expiry.latest_by("params__name").filter(kind=backfill.JOB)


@broker.every(seconds=3600)
@shared_task(name="connectors.prune_tombstones")
def prune_tombstones() -> None:
    Tombstone.objects.filter(noted_at__lt=timezone.now() - TOMBSTONES_KEPT).delete()
