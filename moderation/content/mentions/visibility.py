"""Whether members can see a post."""

from collections.abc import Collection, Iterator
from typing import Any

from ledger import entities
from ledger.formats import limits
from ledger.formats.ids import stream_of
from moderation.content.events import POST, THREAD
from moderation.content.models import Written


def concealed_among(post_ids: Collection[str]) -> set[str]:
    """The posts that are hidden, deleted or private, or whose thread is."""
    posts = {post.id: (post.thread_id, _is_marked(post)) for post in _states(POST, post_ids)}
    threads = _states(THREAD, {thread_id for thread_id, _ in posts.values()})
    concealed = {thread.id for thread in threads if _is_marked(thread)}
    return {post_id for post_id, (thread_id, itself) in posts.items() if itself or thread_id in concealed}


def _is_marked(content: Written) -> bool:
    return content.hidden or content.deleted or content.private


def _states(aggregate_type: str, ids: Collection[str]) -> Iterator[Any]:
    heads = entities.heads_of([stream_of(aggregate_type, each) for each in ids])
    for page in limits.in_pages(heads, size=lambda head: head.largest):
        yield from entities.at_heads(page).values()
