"""An `@name` in a new post notifies that member, for as long as the post can be seen."""

from collections.abc import Sequence

from ledger import entities, reading
from ledger.db import locks
from ledger.delivery.handlers import caused_by, subscriber
from ledger.identity import merges
from ledger.identity.events import USER
from ledger.notifications import services
from ledger.notifications.models import Notification
from ledger.reading import Event
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import context
from moderation.content.events import POST, THREAD
from moderation.content.mentions import events, names, visibility
from moderation.content.models import Post

LIMIT = 10
MENTION = services.kind("mention", says="mentioned you in a post")
VISIBILITY_EVENTS = [
    *(f"{kind}.{change}" for kind in (POST, THREAD) for change in ("hidden", "restored", "deleted", "undeleted")),
    *(f"moderation.{kind}.{change}_elsewhere" for kind in (POST, THREAD) for change in ("hidden", "restored")),
    # These can make it private.
    *("post.moved", "post.updated", "thread.created", "thread.updated"),
]


def occasion_of(post_id: str) -> str:
    return f"mention:{post_id}"


@subscriber("mentions", event_types=["post.created"], start="beginning", imported=False, batch=True)
def notify_mentioned(created: Sequence[Event]) -> None:
    news = [event for event in created if services.is_news(event.stored)]
    posts = [(event, named) for event in news if (named := names.names_in(event.data.body or ""))]
    if not posts:
        return
    names.require_members()
    _take_turn()
    mentioned = {event.stored.aggregate_id: _members(event, named) for event, named in posts}
    # In one call, since taking more while holding some could deadlock with a suspension or an erasure.
    locks.shared(guard for event, _ in posts for guard in _guards(event, mentioned[event.stored.aggregate_id]))
    concealed = visibility.concealed_among(mentioned)
    # Opened again under the locks: an erasure may have come between.
    for event in reading.opened([event.stored for event, _ in posts]):
        if event.data.body and event.stored.aggregate_id not in concealed:
            with caused_by(event), context.acting(actor_id=event.stored.actor_id or event.data.author_user_id):
                _notify(event, mentioned[event.stored.aggregate_id])


@subscriber("mention_visibility", event_types=VISIBILITY_EVENTS, start="beginning", batch=True)
def follow_visibility(changes: Sequence[Event]) -> None:
    """It goes by the state as it is now, so doing it twice or late does no harm."""
    _take_turn()
    changed = {(event.stored.aggregate_type, event.stored.aggregate_id) for event in filter(_bears_on_it, changes)}
    # A notification names the thread that its post was in at first.
    moved = entities.where(Post.moved_to, [thread_id for kind, thread_id in changed if kind == THREAD])
    changed |= {(POST, post.id) for post in moved}
    sent = services.sent_for([occasion_of(post_id) for kind, post_id in changed if kind == POST])
    sent += entities.where(Notification.by_parent, [thread_id for kind, thread_id in changed if kind == THREAD])
    posts = {each.id: each.target_id for each in sent if each.kind == MENTION.name and each.target_id}
    concealed = visibility.concealed_among(set(posts.values()))
    services.set_withheld({own_id: post_id in concealed for own_id, post_id in posts.items()})


def _bears_on_it(event: Event) -> bool:
    return not event.stored.event_type.endswith((".created", ".updated")) or "private" in (event.payload or {})


def _take_turn() -> None:
    """Without it, a post that is hidden while its mentions are being sent would keep them."""
    locks.serialize("mentions")


def _members(event: Event, named: list[str]) -> list[str]:
    # If the post is delivered again, a member who registered the name after it was written is not notified.
    found = names.members_named(named, registered_by=event.stored.created_at)
    people = merges.accounts_of(found)
    present = dict.fromkeys(people[each][0] for each in found if event.data.author_user_id not in people[each])
    members = entities.find_all((USER, each) for each in present)
    return [each for each in present if not getattr(members.get((USER, each)), "deleted", False)]


def _guards(event: Event, members: list[str]) -> list[locks.Guard]:
    concerned = filter(None, (event.stored.actor_id, event.data.author_user_id, *members[:LIMIT]))
    return [locks.thread(event.data.thread_id), *map(locks.member, concerned)]


def _notify(event: Event, members: list[str]) -> None:
    post, post_id = event.data, event.stored.aggregate_id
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
