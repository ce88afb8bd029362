"""When deletion requests are due."""

from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone

from ledger import reading
from ledger.formats import times
from privacy import events
from privacy.models import Deletion

MONTHS = 1
MONTHS_WHEN_EXTENDED = 3


def due_at(received_at: datetime, extended_at: datetime | None = None) -> datetime:
    """An extension counts only if it was granted within the first month."""
    first = times.months_after(received_at, MONTHS)
    return times.months_after(received_at, MONTHS_WHEN_EXTENDED) if extended_at and extended_at <= first else first


def extended_at(deletion: Deletion) -> datetime | None:
    history = reading.history(events.DELETION, deletion.id) if deletion.extended else ()
    return next((each.stored.occurred_at for each in history if isinstance(each.data, events.DeletionExtended)), None)


def was_extended_late(deletion: Deletion) -> bool:
    """0.1.0 allowed it, and an earlier date of receipt can make it so."""
    moment = extended_at(deletion)
    return moment is not None and moment > due_at(deletion.received_at)


def open_requests() -> QuerySet[Deletion]:
    """The soonest due first. Only open requests are in its index."""
    return Deletion.objects.filter(ended_at=None).order_by("due_at")


def overdue_count() -> int:
    return open_requests().filter(due_at__lt=timezone.now()).count()
