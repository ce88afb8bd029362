"""A thread's posts in order, a page at a time. Pages go by key, so the last one costs the same as the first."""

from typing import NamedTuple

from django.db.models import F, Func, IntegerField, Q, QuerySet

from ledger.admin import large_pages
from ledger.errors import NotFound
from ledger.formats import limits
from moderation.content.models import Post, Written

PAGE_POSTS = 50
PAGE_BYTES = 256 * 1024


class Page(NamedTuple):
    posts: list[Post]
    # The ids to give as `before` and `start` for the pages on either side, where there is one.
    earlier: str | None
    later: str | None


def page_of(thread_id: str, *, start: str | None = None, before: str | None = None, end: bool = False) -> Page:
    """The page that starts with a post, or stops short of one, or ends the thread. By default, the first."""
    thread = Post.objects.filter(thread_id=thread_id, private=False).order_by("created_at", "id")
    if start:
        wanted = thread.filter(beyond(_key_of(thread, start), "gt", inclusive=True))
    elif before:
        wanted = thread.filter(beyond(_key_of(thread, before), "lt")).reverse()
    else:
        wanted = thread.reverse() if end else thread
    sizes = wanted.values_list("id", Func(F("body"), function="octet_length", output_field=IntegerField()))
    taken = dict(next(limits.in_pages(sizes[:PAGE_POSTS], size=lambda row: row[1] or 0, budget=PAGE_BYTES), []))
    large_pages.take_turn_for(max(filter(None, taken.values()), default=0))
    if not (posts := list(thread.filter(id__in=taken))):
        return Page([], None, before)
    has_earlier = thread.filter(beyond(posts[0], "lt")).exists()
    later = thread.filter(beyond(posts[-1], "gt")).values_list("id", flat=True).first()
    return Page(posts, posts[0].id if has_earlier else None, later)


def _key_of(thread: QuerySet[Post], post_id: str) -> Post:
    if post := thread.only("created_at").filter(id=post_id).first():
        return post
    raise NotFound("This thread has no such post.")


def beyond(post: Written, side: str, *, inclusive: bool = False) -> Q:
    """The posts on one side of this one. The first condition is the one that the index takes."""
    ties = Q(**{f"created_at__{side}": post.created_at}) | Q(**{f"id__{side}{'e' * inclusive}": post.id})
    return Q(**{f"created_at__{side}e": post.created_at}) & ties
