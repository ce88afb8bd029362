"""What the services share: who acts, checking a date, and locking a request with its resource."""

from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from typing import TypeVar

from django.db.models import QuerySet
from django.utils import timezone

from ledger import entities
from ledger.errors import Invalid
from ledger.jobs.models import Job
from ledger.runtime import context
from privacy.models import AboutResource

R = TypeVar("R", bound=AboutResource)
SYSTEM = "system:privacy"
OLDEST_YEARS = 10


def unattended(correlation_id: str) -> AbstractContextManager[None]:
    """Record as the system. This also keeps the officer who released a hold out of a request's events."""
    return context.acting(actor_id=SYSTEM, recorded_by=SYSTEM, correlation_id=correlation_id, causation_id=None)


def refuse_if_ancient(moment: datetime | None, field: str) -> None:
    """A mistyped year would otherwise stay in the ledger for good."""
    if moment and moment < timezone.now() - timedelta(days=365.25 * OLDEST_YEARS):
        raise Invalid(f"Cannot be more than {OLDEST_YEARS} years ago. Check the year.", field=field)


def locked(model: type[R], aggregate_id: str) -> R:
    entities.get(model, aggregate_id).resource.lock()
    return entities.lock(model, aggregate_id)


def open_jobs(request_id: str) -> QuerySet[Job]:
    return Job.objects.filter(status__in=Job.OPEN, params__request_id=request_id)
