"""When deletion requests are due."""

from calendar import monthrange
from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone

from privacy.models import Deletion

MONTHS = 1
MONTHS_WHEN_EXTENDED = 3


def months_after(moment: datetime, months: int) -> datetime:
    """The same day of a later month, or its last day if it is shorter."""
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    return moment.replace(year=year, month=month + 1, day=min(moment.day, monthrange(year, month + 1)[1]))


def open_requests() -> QuerySet[Deletion]:
    """The soonest due first. Only open requests are in its index."""
    return Deletion.objects.filter(ended_at=None).order_by("due_at")


def overdue_count() -> int:
    return open_requests().filter(due_at__lt=timezone.now()).count()
