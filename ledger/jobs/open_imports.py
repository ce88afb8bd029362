"""Scheduled tasks wait for unfinished imports: a hold may not have arrived yet, and a new event would conflict."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps

from django.utils import timezone

from ledger.models import OpenImport

# After that, an interrupted import is taken to be abandoned.
RESUMED_WITHIN = timedelta(days=1)


def is_under_way() -> bool:
    return OpenImport.objects.filter(last_batch_at__gt=timezone.now() - RESUMED_WITHIN).exists()


def waits(task: Callable[[], None]) -> Callable[[], None]:
    """For a scheduled task that acts on state by itself: it skips its rounds until imports are through."""

    @wraps(task)
    def unless_importing() -> None:
        if not is_under_way():
            task()

    return unless_importing


def note_batch(source: str) -> None:
    OpenImport.objects.update_or_create(source=source, defaults={"last_batch_at": timezone.now()})


def finish(source: str) -> bool:
    """Whether this run, or an interrupted one, applied anything."""
    return OpenImport.objects.filter(source=source).delete()[0] > 0
