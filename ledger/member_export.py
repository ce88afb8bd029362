"""What apps register so that a member's export holds their part of the member's data."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from itertools import chain
from typing import Any, NamedTuple

from django.utils.translation import gettext_lazy

from ledger.formats import limits
from ledger.formats.envelope import StoredEvent
from ledger.formats.ids import stream_of
from ledger.reading import Event, opened
from ledger.runtime.hooks import Registry
from ledger.store import event_store, heads

OPENED_TOGETHER = 200
ERASED = gettext_lazy("(erased)")


class Item(NamedTuple):
    # JSON values and times. Never another member's personal data, nor who reported this one.
    fields: dict[str, Any]
    # A file of theirs: its key in Django's default storage, and the name that it should have.
    file: tuple[str, str] | None = None
    # For the page, which shows `shown` in place of `fields` if it is given. An item with nothing to show is left off.
    heading: str = ""
    shown: dict[str, Any] | None = None
    # A file from `ledger.proofs`. It is named for the item's `id`.
    proof: bytes | None = None


# Takes the member's id, and yields in flat memory, at a cost that depends only on their own data.
Collect = Callable[[str], Iterable[Item]]


class Section(NamedTuple):
    title: str
    collect: Collect
    # Event types that it presents, so that the page's history need not repeat them.
    presents: Collection[str] = ()
    # Whether `collect` follows merges itself. If not, it is called for each of the member's ids.
    by_person: bool = False

    def items(self, accounts: Sequence[str]) -> Iterator[Item]:
        return chain.from_iterable(map(self.collect, accounts[:1] if self.by_person else accounts))


class Withheld(NamedTuple):
    """Something that exports leave out. The member reads `what` and `why`."""

    what: str
    why: str
    # The event types whose text is left out. With none, every export names it, whether or not there is any.
    event_types: Collection[str] = ()
    when: Callable[[Event], bool] = lambda event: True


sections: Registry[Section] = Registry("export section")
withheld: Registry[Withheld] = Registry("withheld part of an export")

# Set by the job that collects. A section that may read for long without yielding calls it, to keep the job's lease.
keep_alive: ContextVar[Callable[[], None]] = ContextVar("export_keep_alive", default=lambda: None)


def section(
    name: str, *, title: str, order: int = 50, presents: Collection[str] = (), by_person: bool = False
) -> Callable[[Collect], Collect]:
    def register(collect: Collect) -> Collect:
        sections.add(name, Section(title, collect, presents, by_person), order=order)
        return collect

    return register


def readable(fields: dict[str, Any], *without: str, erased: Iterable[str] = ()) -> dict[str, Any]:
    """For `Item.shown`: without the fields that only programs need. Those in `erased` say so where they are None."""
    gone = {name: ERASED for name in erased if name in fields and fields[name] is None}
    return {name: value for name, value in (fields | gone).items() if name not in without}


def events_of(aggregates: Iterable[tuple[str, str]], wanted: Callable[[StoredEvent], bool]) -> Iterator[Event]:
    """The wanted events of these aggregates on main, in their order and in flat memory. Only those are decrypted."""
    return _opened(_histories(aggregates), wanted)


def events_naming(field: str, member_id: str, wanted: Callable[[StoredEvent], bool]) -> Iterator[Event]:
    """As `events_of`, by `actor_id` or `subject_id`. It reads nobody else's part of an aggregate that many share."""
    return _opened(event_store.naming(field, member_id), wanted)


def _opened(pages: Iterable[list[StoredEvent]], wanted: Callable[[StoredEvent], bool]) -> Iterator[Event]:
    def chosen() -> Iterator[StoredEvent]:
        for page in pages:
            keep_alive.get()()
            yield from filter(wanted, page)

    for page in limits.in_pages(
        chosen(), size=lambda event: len(event.payload) + len(event.metadata or b""), most=OPENED_TOGETHER
    ):
        yield from opened(page)


def _histories(aggregates: Iterable[tuple[str, str]]) -> Iterator[list[StoredEvent]]:
    for streams in limits.in_pages((stream_of(*name) for name in aggregates), most=OPENED_TOGETHER):
        found = heads.among(streams)
        yield from event_store.histories(filter(None, map(found.get, streams)))
