"""Work on the search index that is too long for one message. Each event asks for one batch."""

from ledger import access
from ledger.payloads import Id, Payload
from ledger.registry import aggregate, event

REBUILD = "search.rebuild"
# Its id is that of the thread's event that started it.
THREAD_POSTS = aggregate("search.thread_posts", read_permission=access.READ_OPERATIONS)


class RebuildStep(Payload):
    run_id: Id
    # What is rebuilt: thread, post or all.
    entity_type: Id
    # How many batches are done, and how many aggregates of each type they held.
    step: int
    totals: dict[str, int]
    # The aggregate type in hand, and where in it to go on from.
    stage: Id
    after: str


@event("search.rebuild_requested", on=REBUILD, says="asked for a batch of the search index", first=None)
class RebuildRequested(RebuildStep):
    """The next batch of a rebuild is due."""


@event("search.rebuild_completed", on=REBUILD, says="finished rebuilding the search index")
class RebuildCompleted(RebuildStep):
    """Every thread and post in the rebuild's scope was indexed again."""


@event("search.thread_posts_requested", on=THREAD_POSTS, says="asked to index more of a thread's posts", first=None)
class ThreadPostsRequested(Payload):
    """A thread changed, and has more posts than one batch."""

    thread_id: Id
    cause_event_id: Id
    after: str
