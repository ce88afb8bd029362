from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.text import Truncator

from ledger.admin import pages
from ledger.admin.lists import AggregateAdmin
from ledger.admin.names import names_of
from ledger.admin.navigation import Entry
from ledger.aggregates import abridged
from moderation.content.models import Post, Thread

POSTS_SHOWN = 50


class ContentAdmin(AggregateAdmin):
    references = {"author_user_id": "user", "thread_id": "thread"}

    @admin.display(description="Status")
    def status(self, content: Thread | Post) -> str:
        return ", ".join(flag for flag in ("deleted", "hidden", "locked") if getattr(content, flag, False)) or "visible"


@admin.register(Thread)
class ThreadAdmin(ContentAdmin):
    sidebar = Entry("Community", "Threads", "forum", 10)
    list_display = ("heading", "category_id", "author_user_id", "status", "created_at")
    list_filter = ("deleted", "hidden", "locked")
    search_fields = ("id__exact", "author_user_id__exact")
    search_help_text = "A thread's or an author's id"

    @admin.display(description="Title")
    def heading(self, thread: Thread) -> str:
        return _excerpt(thread.title)


@admin.register(Post)
class PostAdmin(ContentAdmin):
    sidebar = Entry("Community", "Posts", "chat", 20)
    list_display = ("excerpt", "thread_id", "author_user_id", "status", "version", "created_at")
    list_filter = ("deleted", "hidden")
    search_fields = ("id__exact", "thread_id__exact", "author_user_id__exact")
    search_help_text = "A post's, a thread's or an author's id"

    @admin.display(description="Post")
    def excerpt(self, post: Post) -> str:
        return _excerpt(post.body)


@pages.panel("thread", "content/posts.html", permission="content.view_post")
def posts_of_thread(request: HttpRequest, thread_id: str) -> dict[str, Any] | None:
    return _posts(request, "Posts", thread_id, Post.objects.filter(thread_id=thread_id).order_by("created_at"))


@pages.panel("user", "content/posts.html", permission="content.view_post")
def posts_of_member(request: HttpRequest, member_id: str) -> dict[str, Any] | None:
    return _posts(
        request, "Latest posts", member_id, Post.objects.filter(author_user_id=member_id).order_by("-created_at")
    )


def _posts(request: HttpRequest, heading: str, search: str, posts: Any) -> dict[str, Any] | None:
    shown = list(abridged(posts)[:POSTS_SHOWN])
    names = names_of((post.author_user_id for post in shown), request.user)
    rows = [(post, names.get(post.author_user_id, "No author"), _excerpt(post.body, 200)) for post in shown]
    return {"heading": heading, "rows": rows, "search": search, "more": len(shown) == POSTS_SHOWN} if shown else None


def _excerpt(text: str | None, length: int = 90) -> str:
    return "(erased)" if text is None else Truncator(text[: 4 * length].strip()).chars(length) or "(empty)"
