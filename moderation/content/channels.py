"""`thread:{id}`: something happened to a thread or to one of its posts."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ledger import entities, registry
from ledger.formats.envelope import StoredEvent
from ledger.formats.ids import stream_of
from ledger.live import frames
from moderation.content.events import POST, THREAD
from moderation.content.models import Post


def describe(events: Sequence[StoredEvent], followed: Collection[str]) -> Iterator[tuple[StoredEvent, str, frames.Ids]]:
    threads = _threads_of({event.aggregate_id for event in events if event.aggregate_type == POST})
    for event in events:
        post_id = event.aggregate_id if event.aggregate_type == POST else None
        thread_id = event.aggregate_id if post_id is None else threads[post_id]
        yield event, thread_id, {"thread_id": thread_id, "post_id": post_id, "event_type": event.event_type}


def _threads_of(post_ids: set[str]) -> dict[str, str]:
    threads = dict(Post.objects.filter(id__in=post_ids).values_list("id", "thread_id"))
    return threads | {post_id: entities.get(Post, post_id).thread_id for post_id in post_ids - threads.keys()}


def streams(thread_id: str) -> list[bytes]:
    post_ids = Post.objects.filter(thread_id=thread_id).values_list("id", flat=True)
    return [stream_of(THREAD, thread_id), *(stream_of(POST, post_id) for post_id in post_ids)]


def allows(principal: Any, thread_id: str) -> bool:
    return all(principal.has_perm(registry.read_permission(name)) for name in (THREAD, POST))


frames.register(
    frames.Family(
        "thread",
        "thread.update",
        watches=lambda kind: kind.aggregate_type in (THREAD, POST),
        allows=allows,
        describe=describe,
        streams=streams,
    )
)
