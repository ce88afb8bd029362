"""When deletion requests are due."""

from django.db.models import QuerySet
from django.utils import timezone

from privacy.models import Deletion

MONTHS = 1
MONTHS_WHEN_EXTENDED = 3


def open_requests() -> QuerySet[Deletion]:
    """The soonest due first. Only open requests are in its index."""
    return Deletion.objects.filter(ended_at=None).order_by("due_at")


def overdue_count() -> int:
    return open_requests().filter(due_at__lt=timezone.now()).count()
