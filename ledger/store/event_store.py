"""Reading stored events: by id, by position and by aggregate. Every read is bounded in bytes."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple
from uuid import UUID

from ledger import db
from ledger.errors import Damaged
from ledger.formats import limits
from ledger.formats.envelope import COLUMNS, StoredEvent
from ledger.formats.ids import MAIN
from ledger.models import EventKind, EventRow
from ledger.runtime.hooks import Registry
from ledger.store.heads import Head, inherit

# A time that was changed to one that Python cannot hold must still be read, for `verify` to name its event.
_TIME = "least(greatest(event.{}, '0001-01-01Z'), '9999-12-31 23:59:59.999999Z')"
_READ_AS = {"event_id": "event.{}::text", "occurred_at": _TIME, "created_at": _TIME}
EVENT_COLUMNS = ", ".join(_READ_AS.get(name, "event.{}").format(name) for name in COLUMNS)
SQL = db.queries(__file__, "store", event=EVENT_COLUMNS)
# With many partitions, planning takes longer than a small read. The form for one row is prepared.
# That for arrays would gain nothing, as the server plans it anew for their length.
_FOR_ONE = {
    name: re.sub(r"unnest(\(.*?\)) AS", r"(VALUES \1) AS", query).replace("[]", "") for name, query in SQL.items()
}
PAGE_EVENTS = 5000
# For events whose sizes are not known beforehand.
SMALL_PAGE_EVENTS = 16


class ColdStore(NamedTuple):
    """Another place that keeps sealed events."""

    # Takes positions, and gives the events that it has.
    at_positions: Callable[[list[int]], list[StoredEvent]]
    # Takes `actor_id`, `correlation_id` or `causation_id`, its value, ids of `EventKind`s, an event id and a limit.
    # Gives the ids of the newest such events below that one.
    newest_referring: Callable[[str, str, Collection[int], UUID, int], list[str]]
    # Takes `actor_id` or `subject_id`, its value and the last position that it gave. Gives the next ones, in order.
    next_naming: Callable[[str, str, int], list[int]]


cold_stores: Registry[ColdStore] = Registry("cold store")


class MissingEvent(Damaged):
    def __init__(self, position: int) -> None:
        super().__init__(f"The event at position {position} is missing. Run `modledger verify`.")
        self.position = position


class Span(NamedTuple):
    """Versions `first` to `last` of one chain."""

    stream: bytes
    first: int
    last: int


def by_id(event_ids: Collection[str]) -> dict[str, StoredEvent]:
    """Those of the events that exist."""
    wanted = list(set(event_ids))
    found = {row[0]: StoredEvent(*row) for row in _rows_for("by_id", [(event_id,) for event_id in wanted])}
    if len(found) < len(wanted):
        absent = [event_id for event_id in wanted if event_id not in found]
        positions = [position for (position,) in db.rows(SQL["positions_of"], [absent])]
        found.update((event.event_id, event) for event in _recall(positions))
    return found


def of_type(event_type: str) -> list[StoredEvent]:
    """Main's events of a rare type with small payloads, oldest first, sealed or not."""
    found = by_id([event_id for (event_id,) in db.rows(SQL["of_type"], {"type": event_type})])
    return sorted(found.values(), key=lambda event: event.event_id)


def of_kinds(kinds: Collection[tuple[str, str]], end: int) -> Iterator[list[StoredEvent]]:
    """Pages of the sealed events before a position, for pairs of aggregate type and event type with small payloads."""
    ((positions,),) = db.rows(SQL["positions_of_kinds"], [*map(list, zip(*kinds, strict=True)), end])
    return map(at_positions, limits.in_pages(positions, most=limits.BATCH_EVENTS))


def has_actor(actor_id: str) -> bool:
    """Whether any event names this actor."""
    if EventRow.objects.filter(actor_id=actor_id).exists():
        return True
    kinds = list(EventKind.objects.values_list("id", flat=True))
    return any(
        cold.newest_referring("actor_id", actor_id, kinds, UUID(int=2**128 - 1), 1) for cold in cold_stores.values()
    )


def naming(field: str, member_id: str) -> Iterator[list[StoredEvent]]:
    """Pages of main's events with this `actor_id` or `subject_id`, oldest first, however long their chains are."""
    rows = EventRow.objects.filter(fork_id=MAIN, **{field: member_id}).order_by("event_id")
    after = -1
    while True:
        # The cursor is opened first, so an event that is archived meanwhile is neither missed nor given twice.
        here = map(str, rows.values_list("event_id", flat=True).iterator())
        event_ids = list(islice(here, SMALL_PAGE_EVENTS))
        positions = [
            position for cold in cold_stores.values() for position in cold.next_naming(field, member_id, after)
        ]
        if not positions:
            break
        for page in limits.in_pages(positions, most=SMALL_PAGE_EVENTS):
            yield [event for event in at_positions(page) if getattr(event, field) == member_id]
        after = positions[-1]
    while event_ids:
        found = by_id(event_ids)
        yield [found[event_id] for event_id in event_ids]
        event_ids = list(islice(here, SMALL_PAGE_EVENTS))


def sealed(start: int, limit: int) -> list[StoredEvent]:
    """Events from a position on. A page of large events is shorter than `limit`; only the end is empty."""
    return at_positions(range(start, page_end(start, limit)))


def between(start: int, end: int, limit: int) -> Iterator[list[StoredEvent]]:
    """Pages of at most `limit` sealed events, from a position up to, but not including, another."""
    while start < end:
        if not (page := sealed(start, min(limit, end - start))):
            raise MissingEvent(start)
        yield page
        start += len(page)


def page_end(start: int, limit: int) -> int:
    """The position after the last that fits in one read from `start`."""
    return db.rows(SQL["page_end"], {"start": start, "limit": limit, "bytes": limits.READ_BYTES})[0][0]


def at_positions(positions: Sequence[int]) -> list[StoredEvent]:
    """Sealed events in the order of their positions. The caller keeps the request small."""
    if not positions:
        return []
    if isinstance(positions, range):
        rows = db.rows(SQL["between"], [positions.start, positions.stop])
    else:
        rows = db.rows(SQL["at_positions"], [list(positions)])
    events = [StoredEvent(*row) for row in rows if row[0] is not None]
    if len(events) < len(rows):
        events += _recall([row[-1] for row in rows if row[0] is None])
        events.sort(key=lambda event: event.position or 0)
    return events


def history(head: Head, first: int = 1, last: int | None = None) -> Iterator[list[StoredEvent]]:
    """Pages of one aggregate's events by version, sealed or not."""
    try:
        for spans in _pages([head], first, last):
            yield _in_spans(spans)
    except Damaged:
        # If the fork was wiped meanwhile, that is not damage, and this raises `NoSuchFork` instead.
        inherit([head])
        raise


def histories(heads: Iterable[Head]) -> Iterator[list[StoredEvent]]:
    """Pages of the events of many aggregates of main, chain by chain."""
    return map(_in_spans, _pages(heads, 1, None))


def facts(heads: Sequence[Head]) -> Iterator[list[db.Row]]:
    """Pages of the few columns that a fold needs, chain by chain.

    A row is (stream, event_type, schema_version, payload, version, event_id, actor_id, occurred_at, created_at).
    """
    for spans in _pages([head for head in heads if head.fork_id == MAIN], 1, None):
        rows = _rows_for("facts", spans)
        yield rows if len(rows) == _length(spans) else [_as_fact(event.stream, event) for event in _in_spans(spans)]
    for head in heads:
        if head.fork_id != MAIN:
            yield from ([_as_fact(head.stream, event) for event in page] for page in history(head))


def _pages(heads: Iterable[Head], first: int, last: int | None) -> Iterator[list[Span]]:
    spans: list[Span] = []
    room = limits.READ_BYTES
    for head in heads:
        weight = max(head.largest, limits.READ_BYTES // PAGE_EVENTS)
        start, end = first, head.version if last is None else min(last, head.version)
        while start <= end:
            stream, stop = (head.stream, end) if start > head.inherited else (head.main_stream, head.inherited)
            count = min(end - start + 1, stop - start + 1, room // weight + 1)
            spans.append(Span(stream, start, start + count - 1))
            start += count
            room -= count * weight
            if room <= 0:
                yield spans
                spans, room = [], limits.READ_BYTES
    if spans:
        yield spans


def _in_spans(spans: list[Span]) -> list[StoredEvent]:
    events = [StoredEvent(*row) for row in _rows_for("in_spans", spans)]
    if len(events) == _length(spans):
        return events
    present = {event.position for event in events}
    positions = [position for (position,) in _rows_for("positions_in_spans", spans)]
    events += at_positions([position for position in positions if position not in present])
    by_place = {(event.stream, event.aggregate_version): event for event in events}
    try:
        return [by_place[stream, version] for stream, first, last in spans for version in range(first, last + 1)]
    except KeyError as missing:
        raise Damaged(f"Version {missing.args[0][1]} of an aggregate is missing. Run `modledger verify`.") from None


def _recall(positions: list[int]) -> list[StoredEvent]:
    """Sealed events that `ledger_events` does not hold."""
    events = [event for cold in cold_stores.values() for event in cold.at_positions(positions)] if positions else []
    if missing := set(positions).difference(event.position for event in events):
        raise MissingEvent(min(missing))
    return events


def _rows_for(name: str, wanted: Sequence[db.Row]) -> list[db.Row]:
    """Run a query that unnests an array for each column of the wanted rows."""
    if len(wanted) == 1:
        return db.rows(_FOR_ONE[name], wanted[0], hot=True)
    return db.rows(SQL[name], [list(column) for column in zip(*wanted, strict=True)]) if wanted else []


def _length(spans: list[Span]) -> int:
    return sum(last - first + 1 for _, first, last in spans)


def _as_fact(stream: bytes, event: StoredEvent) -> db.Row:
    return (
        *(stream, event.event_type, event.schema_version, event.payload, event.aggregate_version),
        *(event.event_id, event.actor_id, event.occurred_at, event.created_at),
    )
