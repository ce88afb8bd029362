"""What the services share: who acts, and locking a request with its resource."""

from contextlib import AbstractContextManager
from typing import TypeVar

from django.db.models import QuerySet

from ledger import entities
from ledger.jobs.models import Job
from ledger.runtime import context
from privacy.models import AboutResource

R = TypeVar("R", bound=AboutResource)
SYSTEM = "system:privacy"


def unattended(correlation_id: str) -> AbstractContextManager[None]:
    """Record as the system. This also keeps the officer who released a hold out of a request's events."""
    return context.acting(actor_id=SYSTEM, recorded_by=SYSTEM, correlation_id=correlation_id, causation_id=None)


def locked(model: type[R], aggregate_id: str) -> R:
    entities.get(model, aggregate_id).resource.lock()
    return entities.lock(model, aggregate_id)


def open_jobs(request_id: str) -> QuerySet[Job]:
    return Job.objects.filter(status__in=Job.OPEN, params__request_id=request_id)
