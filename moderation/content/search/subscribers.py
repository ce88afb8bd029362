"""What keeps the index current."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from ledger import registry
from ledger.delivery.handlers import subscriber
from ledger.formats.ids import stream_of
from ledger.payloads import Moderated
from ledger.reading import Event
from moderation.content.events import ITEM, THREAD
from moderation.content.models import Item
from moderation.content.search import events, index_writer, loader, rebuilds, threads

EVENT_TYPES = [name for name, kind in registry.event_types.items() if kind.aggregate_type in loader.TYPES]
PARENTS = registry.contents()[ITEM].parents
PLACING = {"private", "parent_id"}


@subscriber("search", event_types=EVENT_TYPES, start="beginning", batch=True)
def index_changes(changes: Sequence[Event]) -> None:
    index_writer.take_turn()
    posts = threads.follow_changes([change for change in changes if change.stored.aggregate_type == THREAD])
    index_writer.index(
        {
            *posts,
            *_items_below(changes),
            *(change.stored.stream for change in changes if change.stored.aggregate_type in loader.TYPES),
        }
    )


@subscriber(
    "search_batches",
    event_types=["search.rebuild_requested", "search.thread_posts_requested"],
    start="beginning",
    imported=False,
)
def index_batch(event: Event) -> None:
    index_writer.take_turn()
    if isinstance(event.data, events.RebuildRequested):
        rebuilds.do_step(event)
    else:
        threads.continue_chain(event)


def _items_below(changes: Sequence[Event]) -> set[bytes]:
    """The items, at any depth, in what may have come into sight or gone out of it."""
    level = {
        (change.stored.aggregate_type, change.stored.aggregate_id)
        for change in changes
        if change.kind
        and change.stored.aggregate_version > 1
        and (
            not change.kind.personal
            or issubclass(change.kind.payload, Moderated)
            or PLACING & set(change.payload or ())
        )
    }
    found: set[str] = set()
    while level := {name for name in level if name[0] in PARENTS}:
        inside = reduce(or_, (Item.inside(kind, [name[1] for name in level if name[0] == kind]) for kind in PARENTS))
        ids = set(Item.objects.filter(inside).values_list("id", flat=True)) - found
        found, level = found | ids, {(ITEM, each) for each in ids}
    return {stream_of(ITEM, each) for each in found}
