"""Which types of event the log holds, and how many. The relay keeps it, so that no page has to count."""

from collections import Counter
from collections.abc import Collection, Sequence

from ledger import db
from ledger.formats.envelope import StoredEvent
from ledger.formats.ids import stream_of

SQL = db.queries(__file__, "kinds")
Kind = tuple[str, str]


def ids_for(kinds: Collection[Kind]) -> dict[Kind, int]:
    """Numbers for pairs of aggregate type and event type. Only the relay calls it, under its lock."""
    by_digest = {stream_of(*kind): kind for kind in kinds}
    ids = {by_digest[digest]: kind_id for digest, kind_id in db.rows(SQL["find"], [list(by_digest)])}
    for digest, kind in by_digest.items():
        if kind not in ids:
            ((ids[kind],),) = db.rows(SQL["add"], [digest, *kind])
    return ids


def count(events: Sequence[StoredEvent], ids: dict[Kind, int]) -> None:
    days = Counter(event.occurred_at.date() for event in events)
    db.rows(SQL["count_days"], [list(days), list(days.values())])
    releases = Counter(
        (ids[event.aggregate_type, event.event_type], event.schema_version, event.app_version) for event in events
    )
    db.rows(SQL["count_releases"], [*map(list, zip(*releases, strict=True)), list(releases.values())])
