"""What apps register so that a member's export holds their part of the member's data."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from itertools import islice
from typing import Any, NamedTuple

from ledger import heads, store
from ledger.envelope import StoredEvent
from ledger.ids import stream_of
from ledger.reading import Event, opened

OPENED_TOGETHER = 200
OPENED_BYTES = 4 * 2**20


class Item(NamedTuple):
    # JSON values and times. Never another member's personal data, nor who reported this one.
    fields: dict[str, Any]
    # A file of theirs: its key in Django's default storage, and the name that it should have.
    file: tuple[str, str] | None = None


# Takes the member's id, and yields in flat memory, at a cost that depends only on their own data.
Collect = Callable[[str], Iterable[Item]]


class Section(NamedTuple):
    title: str
    order: int
    collect: Collect


sections: dict[str, Section] = {}

# Set by the job that collects. A section that may read for long without yielding calls it, to keep the job's lease.
keep_alive: ContextVar[Callable[[], None]] = ContextVar("export_keep_alive", default=lambda: None)


def section(name: str, *, title: str, order: int = 50) -> Callable[[Collect], Collect]:
    def register(collect: Collect) -> Collect:
        sections[name] = Section(title, order, collect)
        return collect

    return register


def events_of(aggregates: Iterable[tuple[str, str]], wanted: Callable[[StoredEvent], bool]) -> Iterator[Event]:
    """The wanted events of these aggregates on main, in their order and in flat memory. Only those are decrypted."""
    chosen: list[StoredEvent] = []
    size = 0
    for event in _stored(iter(aggregates)):
        if wanted(event):
            chosen.append(event)
            size += len(event.payload) + len(event.metadata or b"")
            if len(chosen) == OPENED_TOGETHER or size > OPENED_BYTES:
                yield from opened(chosen)
                chosen, size = [], 0
    yield from opened(chosen)


def _stored(aggregates: Iterator[tuple[str, str]]) -> Iterator[StoredEvent]:
    while streams := [stream_of(*name) for name in islice(aggregates, OPENED_TOGETHER)]:
        found = heads.among(streams)
        for page in store.histories(filter(None, map(found.get, streams))):
            keep_alive.get()()
            yield from page
