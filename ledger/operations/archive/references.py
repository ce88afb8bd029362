"""Finding archived events by actor, subject, correlation or cause, without opening a segment."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from hashlib import sha256
from uuid import UUID

from ledger import db
from ledger.formats.envelope import StoredEvent

SQL = db.queries(__file__, "archive")
FIELDS = ("actor_id", "subject_id", "correlation_id", "causation_id")


def index(first_position: int, events: Sequence[StoredEvent]) -> None:
    offsets = defaultdict(list)
    for offset, event in enumerate(events):
        for field in FIELDS:
            if (value := getattr(event, field)) is not None:
                offsets[field, value].append(offset)
    rows = sorted((_term(*reference), first_position, found) for reference, found in offsets.items())
    db.copy(SQL["copy_references"], ["int8", "int8", "int2[]"], rows)


def newest(field: str, value: str, kinds: Collection[int], before: UUID, limit: int) -> list[str]:
    asked = {"term": _term(field, value), "kinds": list(kinds), "before": before, "limit": limit}
    return [event_id for (event_id,) in db.rows(SQL["referring"], asked)]


def next_positions(field: str, value: str, after: int) -> list[int]:
    return [position for (position,) in db.rows(SQL["next_referring"], [_term(field, value), after])]


def _term(field: str, value: str) -> int:
    return int.from_bytes(sha256(f"{field}\0{value}".encode()).digest()[:8], signed=True)
