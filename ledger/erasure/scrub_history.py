"""What the scrubs so far have cleared, and when the next is due."""

from datetime import datetime, timedelta
from typing import NamedTuple, get_args

from django.db.models import QuerySet

from ledger import reading
from ledger.events import Place
from ledger.models import DataKey
from ledger.store import event_store

PLACES: tuple[Place, ...] = get_args(Place)
LABELS: dict[Place, str] = {
    "tables": "The database's table and index files",
    "statistics": "The database's statistics",
    "write_ahead_log": "The database's write-ahead log",
    "file_versions": "Earlier versions of stored files",
}
HOUR_UTC = 2
# An erasure just after the nightly hour is cleared a little earlier the next night, so as to be done within a day.
LONGEST_WAIT = timedelta(hours=21)


class Clearance(NamedTuple):
    # When each place was cleared.
    cleared: dict[Place, datetime]
    # Those that a scrub has tried and could not clear, and those that none has tried yet.
    out_of_reach: list[Place]
    awaiting_scrub: list[Place]


def clearance(destroyed_at: datetime) -> Clearance:
    """Which places the scrubs have cleared of keys that were destroyed at this time."""
    scrubs = [scrub for scrub in _scrubs() if scrub.data.started_at > destroyed_at]
    cleared = {place: scrub.stored.created_at for scrub in reversed(scrubs) for place in scrub.data.cleared}
    left = [place for place in PLACES if place not in cleared]
    return Clearance(cleared, left if scrubs else [], [] if scrubs else left)


def keys_since_last_scrub() -> QuerySet[DataKey]:
    erased = DataKey.objects.filter(erased_at__isnull=False).defer("wrapped")
    started = [scrub.data.started_at for scrub in _scrubs()]
    return erased.filter(erased_at__gte=max(started)) if started else erased


def is_due(now: datetime) -> bool:
    night = (now - timedelta(hours=HOUR_UTC)).replace(hour=HOUR_UTC, minute=0, second=0, microsecond=0)
    return keys_since_last_scrub().filter(erased_at__lt=max(night, now - LONGEST_WAIT)).exists()


def _scrubs() -> list[reading.Event]:
    return reading.opened(event_store.of_type("ledger.scrubbed"))
