"""What keeps the index current."""

from collections.abc import Sequence

from ledger import registry
from ledger.delivery.handlers import subscriber
from ledger.reading import Event
from moderation.content.events import THREAD
from moderation.content.search import events, index_writer, loader, rebuilds, threads

EVENT_TYPES = [name for name, kind in registry.event_types.items() if kind.aggregate_type in loader.TYPES]


@subscriber("search", event_types=EVENT_TYPES, start="beginning", batch=True)
def index_changes(changes: Sequence[Event]) -> None:
    index_writer.take_turn()
    posts = threads.follow_changes([change for change in changes if change.stored.aggregate_type == THREAD])
    index_writer.index(
        {*posts, *(change.stored.stream for change in changes if change.stored.aggregate_type in loader.TYPES)}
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
