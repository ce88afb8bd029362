"""What a verification covers. The nightly one takes what is new, and goes round the rest a share at a time."""

from math import ceil
from typing import Any, NamedTuple
from uuid import UUID

from ledger.jobs.models import Bookmark, Job
from ledger.models import LogEntry

OLD_FOR_EACH_NEW = 30
OLD_AT_LEAST = 250_000
FIRST_ID = str(UUID(int=0))
# How far a round has come through the log's positions, through events' ids, and through chain heads as a fraction.
_START = {"position": 0, "event_id": FIRST_ID, "heads": 0}


class Scope(NamedTuple):
    size: int
    # Spans of the log, each from a position up to another.
    positions: list[tuple[int, int]]
    # Spans in which to look for events that are not in the log, each from an id up to another or to the end.
    event_ids: list[tuple[str, str | None]]
    # Which chain heads, from one fraction of them to another.
    heads: tuple[float, float]
    # Where the round stands once this has passed.
    place: dict[str, Any]
    # For the job's result, unless it covers everything.
    share: dict[str, int] | None = None


def scope(job: Job) -> Scope:
    return Scope(**job.cursor["scope"])


def whole(size: int) -> Scope:
    return Scope(size, [(0, size)], [(FIRST_ID, None)], (0, 1), _START)


def tonights(size: int) -> Scope:
    """A round ends at the last old event, so it reaches each place about one round after it last did."""
    place = _bookmark().values_list("place", flat=True).first()
    if place is None or place["size"] > size:
        return whole(size)
    old, new = place["size"], size - place["size"]
    pace = max(OLD_AT_LEAST, OLD_FOR_EACH_NEW * new)
    if pace >= old:
        return whole(size)
    start, end = place["position"], min(place["position"] + pace, old)
    last_id, heads = max(place["event_id"], _id_before(end)), max(place["heads"], end / old)
    return Scope(
        size,
        [(start, end), (old, size)],
        [(place["event_id"], last_id), (max(last_id, _id_before(old)), None)],
        (place["heads"], heads),
        {"position": end, "event_id": last_id, "heads": heads} if end < old else _START,
        {"new": new, "old": end - start, "all_old": old, "round_nights": ceil(old / (pace - new))},
    )


def note_passed(passed: Scope) -> None:
    place = passed.place | {"size": passed.size}
    if passed.share:
        # If another verification has found damage meanwhile, the bookmark stays gone.
        _bookmark().update(place=place)
    else:
        Bookmark.objects.update_or_create(kind="verify", defaults={"place": place})


def forget() -> None:
    """After damage, each night checks everything until that passes. A sound share must not put out the alarm."""
    _bookmark().delete()


def _bookmark() -> Any:
    return Bookmark.objects.filter(kind="verify")


def _id_before(position: int) -> str:
    """Ids are roughly in the log's order, so their spans are about as long as those of positions."""
    return str(LogEntry.objects.filter(position=position - 1).values_list("event_id", flat=True).first() or FIRST_ID)
