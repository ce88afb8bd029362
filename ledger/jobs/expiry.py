"""Deleting jobs that ended long ago. What they did is in the ledger."""

from collections.abc import Callable
from datetime import timedelta

from django.db.models import CharField, Exists, Func, JSONField, OuterRef, QuerySet
from django.db.models.functions import Cast
from django.utils import timezone

from ledger.jobs.models import Job
from ledger.models import RequestKey
from ledger.runtime.hooks import Hook

KEPT = timedelta(days=30)

# Each gives jobs that an app still reads, however old they are.
needed: Hook[Callable[[], QuerySet[Job]]] = Hook()


def latest_by(*fields: str) -> QuerySet[Job]:
    """The newest job for each value of these fields."""
    return Job.objects.order_by(*fields, "-id").distinct(*fields)


def remove_expired() -> None:
    expired = Job.objects.filter(finished_at__lt=timezone.now() - KEPT).exclude(status__in=Job.OPEN)
    for kept in (latest_by("kind", "status"), *(jobs() for jobs in needed)):
        expired = expired.exclude(id__in=kept.values("id"))
    # A request that is repeated with its Idempotency-Key is answered with its job, for ever.
    as_result = Func(Cast(OuterRef("id"), CharField()), function="to_jsonb", output_field=JSONField())
    expired.exclude(Exists(RequestKey.objects.filter(result=as_result))).delete()
