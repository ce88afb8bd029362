"""Threads and posts in exports, holds and retention policies."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from ledger import retention
from ledger.member_export import Item, events_of, readable, section
from moderation.content import events
from moderation.content.models import Post, Thread


@section("threads", title="Your threads", order=20, presents=["thread.created", "thread.updated"])
def threads(member_id: str) -> Iterator[Item]:
    return _revisions(Thread, member_id, "title")


@section("posts", title="Your posts", order=30, presents=["post.created", "post.updated"])
def posts(member_id: str) -> Iterator[Item]:
    return _revisions(Post, member_id, "body")


def _revisions(model: type[Thread | Post], member_id: str, text: str) -> Iterator[Item]:
    kind = model.aggregate_type
    ids = model.objects.filter(author_user_id=member_id).order_by("created_at", "id").values_list("id", flat=True)
    wordings = (f"{kind}.created", f"{kind}.updated")
    revision = 0
    place: dict[str, str | None] = {}
    for event in events_of(((kind, name) for name in ids.iterator()), lambda stored: stored.event_type in wordings):
        stored, payload = event.stored, event.payload or {}
        if stored.aggregate_version == 1:
            revision, place = 0, {name: payload[name] for name in ("thread_id", "category_id") if name in payload}
        revision += 1
        about = {f"{kind}_id": stored.aggregate_id, **place, "revision": revision, "at": stored.occurred_at}
        # Who else edited it is not the member's data.
        by_another = stored.actor_id not in (member_id, None)
        fields = about | {"by_someone_else": by_another, text: payload[text]}
        heading = f"{kind.capitalize()} {stored.aggregate_id}{f', revision {revision}' if revision > 1 else ''}"
        shown = readable(fields | {"by_someone_else": by_another or None}, f"{kind}_id", "revision", erased=[text])
        yield Item(fields, heading=heading, shown=shown)


def deleted_posts(before: datetime, after: str) -> Iterable[str]:
    deleted = Post.objects.filter(deleted=True, has_text=True, updated_at__lt=before, id__gt=after)
    return deleted.order_by("id").values_list("id", flat=True)


retention.policy_subjects.add(
    "deleted_posts",
    retention.PolicySubject(
        "Deleted posts",
        events.POST,
        deleted_posts,
        "Every revision goes, with its search entry, the notifications of its mentions, and the metadata of its "
        "events. Its files stay, and so do the reports and decisions about it.",
    ),
)
