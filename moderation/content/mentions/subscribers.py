"""An `@name` in a new post notifies that member."""

from collections.abc import Sequence

from ledger import entities, reading
from ledger.db import locks
from ledger.delivery.handlers import caused_by, subscriber
from ledger.notifications import services
from ledger.reading import Event
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import context
from moderation.content.events import POST
from moderation.content.mentions import events, names

LIMIT = 10
MENTION = services.kind("mention", says="mentioned you in a post")


def occasion_of(post_id: str) -> str:
    return f"mention:{post_id}"


@subscriber("mentions", event_types=["post.created"], start="beginning", imported=False, batch=True)
def notify_mentioned(created: Sequence[Event]) -> None:
    posts = [event for event in created if services.is_news(event.stored) and "@" in (event.data.body or "")]
    if any(names.names_in(event.data.body) for event in posts):
        names.require_members()
    authors = [locks.member(event.data.author_user_id) for event in posts if event.data.author_user_id]
    locks.shared([*authors, *(locks.thread(event.data.thread_id) for event in posts)])
    # Opened again under the locks: an erasure may have come between.
    for event in reading.opened([event.stored for event in posts]):
        with caused_by(event), context.acting(actor_id=event.stored.actor_id or event.data.author_user_id):
            _notify(event)


def _notify(event: Event) -> None:
    post, post_id = event.data, event.stored.aggregate_id
    # If the post is delivered again, a member who registered the name after it was written is not notified.
    named = names.members_in(post.body or "", registered_by=event.stored.created_at)
    members = [member_id for member_id in named if member_id != post.author_user_id]
    if members:
        services.notify(
            recipient_ids=members[:LIMIT],
            kind=MENTION,
            occasion=occasion_of(post_id),
            target_type=POST,
            target_id=post_id,
            parent_id=post.thread_id,
        )
    if len(members) > LIMIT and not entities.exists(events.MENTIONS, post_id):
        limited = events.FanoutLimited(post_id, post.thread_id, LIMIT, len(members), len(members) - LIMIT)
        record(WorkflowEvent(post_id, limited, idempotency_key=f"mention.fanout_limited:{post_id}"))
