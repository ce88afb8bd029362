from functools import partial
from typing import Any

from django.contrib import admin
from django.contrib.admin.utils import quote, unquote
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.text import Truncator, capfirst

from ledger import entities, visibility
from ledger.admin import pages
from ledger.admin.lists import AggregateAdmin
from ledger.admin.names import names_of
from ledger.admin.navigation import Entry
from ledger.aggregates import abridged
from ledger.errors import Forbidden, NotFound
from ledger.identity import merges
from moderation.content import kinds, thread_pages
from moderation.content.events import ITEM, POST, THREAD
from moderation.content.models import Item, Post, Thread, Written

POSTS_SHOWN = 50


class ContentAdmin(AggregateAdmin):
    references = {"author_user_id": "user", "thread_id": "thread"}
    member_search_fields = ("author_user_id",)
    member_field = "author_user_id"

    @admin.display(description="Author", ordering="author_user_id")
    def author(self, content: Any) -> str | None:
        return content.member_name and _excerpt(content.member_name, 40)

    def status(self, content: Written) -> str | None:
        """Its own marks. One with none may still be in a hidden thread, so it is not called visible."""
        return ", ".join(flag for flag in ("deleted", "hidden", "locked") if getattr(content, flag, False)) or None


@admin.register(Thread)
class ThreadAdmin(ContentAdmin):
    sidebar = Entry("Community", "Threads", "forum", 10)
    list_display = ("heading", "category_id", "author", "status", "created_at")
    list_filter = ("deleted", "hidden", "locked")
    search_fields = ("id__exact",)
    search_help_text = "A thread's id, or an author's name or id"

    @admin.display(description="Title")
    def heading(self, thread: Thread) -> str:
        return _excerpt(thread.title)


@admin.register(Post)
class PostAdmin(ContentAdmin):
    sidebar = Entry("Community", "Posts", "chat", 20)
    list_display = ("excerpt", "thread_id", "author", "status", "version", "created_at")
    list_filter = ("deleted", "hidden")
    search_fields = ("id__exact", "thread_id__exact")
    search_help_text = "A post's or a thread's id, or an author's name or id"

    @admin.display(description="Post")
    def excerpt(self, post: Post) -> str:
        return _excerpt(post.body)


class KindFilter(admin.SimpleListFilter):
    title = parameter_name = "kind"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return kinds.in_use().items()

    def queryset(self, request: HttpRequest, found: Any) -> Any:
        return found.filter(kind=self.value()) if self.value() else found


@admin.register(Item)
class ItemAdmin(ContentAdmin):
    sidebar = Entry("Community", "Items", "category", 22)
    list_display = ("excerpt", "what", "category_id", "author", "status", "created_at")
    list_filter = (KindFilter, "deleted", "hidden")
    search_fields = ("id__exact", "parent_id__exact")
    search_help_text = "An item's or its parent's id, or an author's name or id"

    @admin.display(description="Item")
    def excerpt(self, item: Item) -> str:
        return _excerpt(item.text) if item.text != "" else item.id

    @admin.display(description="Kind")
    def what(self, item: Item) -> str:
        return capfirst(item.noun)


@pages.page("content/thread/<str:thread_id>/read/", name="content_read_thread", permission="content.view_post")
def read_thread(request: HttpRequest, thread_id: str) -> HttpResponse:
    thread_id, asked = unquote(thread_id), request.GET
    thread = entities.find(Thread, thread_id)
    if thread and thread.private:
        raise Forbidden(visibility.EXPLANATION)
    page = thread_pages.page_of(thread_id, start=asked.get("from"), before=asked.get("before"), end="end" in asked)
    thread = thread if request.user.has_perm("content.view_thread") else None
    if not (thread or page.posts or page.later):
        raise NotFound("The ledger has no posts in such a thread.")
    names = names_of((post.author_user_id for post in page.posts), request.user)
    return pages.render(
        request,
        "content/read_thread.html",
        str(thread or f"Thread {thread_id}"),
        opts=Thread._meta,
        thread=thread,
        rows=[(post, names.get(post.author_user_id or "")) for post in page.posts],
        earlier=page.earlier,
        later=page.later,
    )


@pages.panel("post", "content/read_link.html", permission="content.view_post", order=0)
def thread_of_post(request: HttpRequest, post_id: str) -> dict[str, Any] | None:
    thread_id = visibility.public(Post.objects.filter(id=post_id)).values_list("thread_id", flat=True).first()
    return {"url": f"{_reading_url(thread_id)}?{urlencode({'from': post_id})}"} if thread_id else None


@pages.panel("thread", "content/posts.html", permission="content.view_post")
def posts_of_thread(request: HttpRequest, thread_id: str) -> dict[str, Any] | None:
    shown = _posts(request, "Posts", thread_id, Post.objects.filter(thread_id=thread_id).order_by("created_at", "id"))
    return shown and shown | {"reading_url": _reading_url(thread_id)}


@pages.panel("user", "content/posts.html", permission="content.view_post")
def posts_of_member(request: HttpRequest, member_id: str) -> dict[str, Any] | None:
    theirs = Post.objects.filter(author_user_id__in=merges.accounts(member_id))
    return _posts(request, "Latest posts", member_id, theirs.order_by("-created_at"))


@pages.panel("user", "content/items.html", permission="content.view_item")
def items_of_member(request: HttpRequest, member_id: str) -> dict[str, Any] | None:
    theirs = Item.objects.filter(author_user_id__in=merges.accounts(member_id))
    return _posts(request, "Latest items", member_id, theirs.order_by("-created_at"))


def items_in(parent_type: str, request: HttpRequest, parent_id: str) -> dict[str, Any] | None:
    inside = Item.objects.filter(Item.inside(parent_type, [parent_id]))
    return _posts(request, "Latest items in it", parent_id, inside.order_by("-created_at"))


for _type in (THREAD, POST, ITEM):
    pages.panel(_type, "content/items.html", permission="content.view_item", order=60)(partial(items_in, _type))


def _posts(request: HttpRequest, heading: str, search: str, posts: Any) -> dict[str, Any] | None:
    shown = visibility.public_among(abridged(visibility.public(posts))[:POSTS_SHOWN])
    names = names_of((post.author_user_id for post in shown), request.user)
    rows = [(post, names.get(post.author_user_id, "No author"), _excerpt(post.content_text, 200)) for post in shown]
    everything = reverse(f"admin:content_{posts.model._meta.model_name}_changelist", query={"q": search})
    return {"heading": heading, "rows": rows, "all": everything, "more": len(shown) == POSTS_SHOWN} if shown else None


def _reading_url(thread_id: str) -> str:
    return reverse("admin:content_read_thread", args=[quote(thread_id)])


def _excerpt(text: str | None, length: int = 90) -> str:
    return "(erased)" if text is None else Truncator(text[: 4 * length].strip()).chars(length) or "(empty)"
