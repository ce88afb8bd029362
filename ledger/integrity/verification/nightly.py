"""The verification that beat starts each night."""

from datetime import timedelta

from celery import shared_task
from django.db import transaction
from django.utils import timezone

from ledger import broker
from ledger.db import locks
from ledger.jobs import services
from ledger.jobs.models import Job
from ledger.models import SignedCheckpoint
from ledger.runtime import context

HOUR_UTC = 3


def latest() -> Job | None:
    """The last verification that ended with an answer or a failure."""
    ended = (Job.Status.COMPLETED, Job.Status.FAILED)
    return Job.objects.filter(kind="verify", status__in=ended).order_by("-id").first()


@broker.every(seconds=60)
@shared_task(name="ledger.verify_nightly")
@transaction.atomic
def verify_nightly() -> None:
    """Start a verification unless one began since the nightly hour. A missed night is made up, and none runs twice."""
    night = (timezone.now() - timedelta(hours=HOUR_UTC)).replace(hour=HOUR_UTC, minute=0, second=0, microsecond=0)
    locks.serialize("nightly verification")
    first = SignedCheckpoint.objects.order_by("id").first()
    if first and first.created_at > night:
        return
    last = Job.objects.filter(kind="verify").exclude(status=Job.Status.CANCELLED).order_by("-id").first()
    if last is None or (last.created_at < night and not last.is_open):
        with context.acting(recorded_by="system:beat"):
            services.start("verify", nightly=True)
