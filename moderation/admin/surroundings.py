"""What stands around a case's target: a post's or an item's neighbours, a thread's opening, a member's latest posts."""

from typing import Any, NamedTuple

from django.contrib.admin.utils import quote
from django.db.models import QuerySet
from django.urls import reverse

from ledger import entities, registry, visibility
from ledger.admin.names import names_of
from ledger.aggregates import Aggregate, abridged
from ledger.identity import merges
from ledger.identity.events import USER
from moderation.content.events import ITEM, POST, THREAD
from moderation.content.models import Item, Post
from moderation.content.thread_pages import beyond
from moderation.queries.targets import Target

NEIGHBOURS = 2


class Surroundings(NamedTuple):
    heading: str
    parent: Aggregate | None
    # Each with its author's name, and whether it is the target.
    rows: list[tuple[Any, str, bool]]
    # Where the whole thread can be read, if it is public.
    whole: str | None

    @property
    def shown(self) -> list[Aggregate]:
        return [*filter(None, [self.parent]), *(row[0] for row in self.rows)]


def of(target: Target, reader: Any, *, private: bool) -> Surroundings | None:
    """Only a private target has private ones."""
    if target.state is None and target.type != USER:
        return None
    parent = next(iter(entities.ancestors(target.state)), None) if target.state else None
    if target.type == POST:
        heading, found = (
            "In the thread",
            _around(target, Post.objects.filter(thread_id=target.state.thread_id), private),
        )
    elif target.type == ITEM:
        state, heading = target.state, "Before and after it"
        beside = Item.objects.filter(parent_type=state.parent_type, parent_id=state.parent_id)
        found = _around(target, beside, private) if state.parent_id else [state]
        # A reply may name the message before it as its parent.
        after = found.index(state) + 1
        found[after:after] = _first(_inside(target), "created_at", private, NEIGHBOURS)
        if isinstance(parent, Item | Post):
            found, parent = list(dict.fromkeys([parent, *found])), None
        heading += ", in" if parent else ""
    elif target.type == THREAD:
        posts = _first(Post.objects.filter(thread_id=target.id), "created_at", private)
        heading, found = "The first posts", posts or _first(_inside(target), "created_at", private)
    elif target.type == USER:
        theirs = Post.objects.filter(author_user_id__in=merges.accounts(target.id))
        heading, found = "Their latest posts", _first(theirs, "-created_at", private)
    else:
        heading, found, parent = f"Its {parent.noun}" if parent else "", [parent] if parent else [], None
    found = [each for each in found if _may_read(reader, each)]
    if not found or (found == [target.state] and not parent):
        return None
    names = names_of((each.content_author for each in found), reader)
    rows = [(each, names.get(each.content_author or "", "No author"), each is target.state) for each in found]
    start = target.state if target.type == POST else found[0]
    has_thread = isinstance(start, Post) and target.type not in (USER, ITEM) and not private
    whole = (
        reverse("admin:content_read_thread", args=[quote(start.thread_id)], query={"from": start.id})
        if has_thread
        else None
    )
    return Surroundings(heading, parent if parent and _may_read(reader, parent) else None, rows, whole)


def _inside(target: Target) -> QuerySet[Item]:
    return Item.objects.filter(Item.inside(target.type, [target.id]))


def _around(target: Target, siblings: QuerySet[Any], private: bool) -> list[Any]:
    earlier, later = (siblings.filter(beyond(target.state, side)) for side in ("lt", "gt"))
    before = _first(earlier, "-created_at", private, NEIGHBOURS)
    return [*before[::-1], target.state, *_first(later, "created_at", private, NEIGHBOURS)]


def _first(rows: QuerySet[Any], order: str, private: bool, count: int = 2 * NEIGHBOURS) -> list[Any]:
    rows = abridged(rows).order_by(order, order.replace("created_at", "id"))
    return list(rows[:count]) if private else visibility.public_among(visibility.public(rows)[:count])


def _may_read(reader: Any, state: Aggregate) -> bool:
    return reader.has_perm(registry.read_permission(state.aggregate_type))
