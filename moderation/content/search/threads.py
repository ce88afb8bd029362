"""Carrying a thread's change to its posts: at once for one batch, and by a chain of events for the rest."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from ledger import db, entities
from ledger.delivery.handlers import caused_by
from ledger.formats.ids import stream_of
from ledger.reading import Event
from ledger.recorder import WorkflowEvent, record
from moderation.content.events import THREAD
from moderation.content.search import events, index_writer

BATCH = 500
# When many threads change together, those that come after this many batches' worth are left to their chains.
BATCHES_AT_ONCE = 10


def follow_changes(changes: Sequence[Event]) -> list[bytes]:
    """Gives the posts to index now, and asks for the rest."""
    latest = {change.stored.stream: change for change in changes}
    stale: list[bytes] = []
    for thread, posts in _next_posts(latest, b"").items():
        behind = [post for post, is_stale in posts[:BATCH] if is_stale]
        if behind and len(stale) >= BATCHES_AT_ONCE * BATCH:
            after = ""
        else:
            stale += behind
            if len(posts) <= BATCH:
                continue
            after = posts[BATCH - 1][0].hex()
        cause = latest[thread].stored
        with caused_by(latest[thread]):
            _request(events.ThreadPostsRequested(cause.aggregate_id, cause.event_id, after), version=0)
    return stale


def continue_chain(event: Event) -> None:
    asked: events.ThreadPostsRequested = event.data
    thread = stream_of(THREAD, asked.thread_id)
    posts = _next_posts([thread], bytes.fromhex(asked.after))[thread]
    index_writer.index([post for post, is_stale in posts[:BATCH] if is_stale])
    if len(posts) > BATCH:
        following = events.ThreadPostsRequested(asked.thread_id, asked.cause_event_id, posts[BATCH - 1][0].hex())
        _request(following, version=event.stored.aggregate_version)


def _next_posts(threads: Collection[bytes], after: bytes) -> defaultdict[bytes, list[tuple[bytes, bool]]]:
    """For each thread, one batch of its indexed posts and one more, and whether each is behind it."""
    found = defaultdict(list)
    wanted = {"threads": list(threads), "after": after, "rows": BATCH + 1}
    for thread, post, is_stale in db.rows(index_writer.SQL["posts_of_threads"], wanted) if threads else ():
        found[thread].append((post, is_stale))
    return found


def _request(step: events.ThreadPostsRequested, *, version: int) -> None:
    """Ask for the next batch, unless it was asked for already: a redelivered event could compute another `after`."""
    if entities.head(events.THREAD_POSTS, step.cause_event_id).version == version:
        key = f"search.thread_posts:{step.cause_event_id}:{step.after}"
        record(WorkflowEvent(step.cause_event_id, step, idempotency_key=key, expected_version=version))
