"""The tasks that keep jobs and checkpoints from piling up."""

from datetime import UTC, datetime, time, timedelta

from celery import shared_task
from django.utils import timezone

from ledger import broker
from ledger.integrity.verification import nightly
from ledger.jobs import expiry
from ledger.jobs.models import Job
from ledger.log import thinning


@broker.every(seconds=3600)
@shared_task(name="ledger.remove_expired_jobs")
def remove_expired_jobs() -> None:
    expiry.remove_expired()


@broker.every(seconds=3600)
@shared_task(name="ledger.thin_checkpoints")
def thin_checkpoints() -> None:
    """Only whole days that a verification has passed since: after damage, every checkpoint helps to place it.

    A verification that is under way needs the checkpoint that it started at.
    """
    verified = nightly.latest()
    if verified and verified.result.get("ok") and not Job.objects.filter(kind="verify", status__in=Job.OPEN).exists():
        moment = min(verified.created_at, timezone.now() - timedelta(days=1))
        thinning.thin(datetime.combine(moment.astimezone(UTC), time.min, UTC))
