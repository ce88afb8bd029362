"""Threads, posts and items in exports and retention policies."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import chain

from django.utils.text import capfirst
from django.utils.translation import gettext, gettext_noop

from ledger import retention
from ledger.aggregates import abridged
from ledger.formats import limits, times
from ledger.identity import merges
from ledger.member_export import Item, events_of, readable, section
from moderation.content import models
from moderation.content.models import Post, Thread, Written, noun_for

THREAD_WORDINGS = ("thread.created", "thread.updated")
POST_WORDINGS = ("post.created", "post.updated", "post.reassigned")
ITEM_WORDINGS = ("content.item.created", "content.item.updated")
AUTHOR = "author_user_id"
PLACE = ("kind", "thread_id", "parent_type", "parent_id", "category_id")


@section("threads", title=gettext_noop("Your threads"), order=20, presents=THREAD_WORDINGS)
def threads(member_id: str) -> Iterator[Item]:
    return _revisions(Thread, _owned(Thread, member_id), member_id, "title", THREAD_WORDINGS)


@section("posts", title=gettext_noop("Your posts"), order=30, presents=[*POST_WORDINGS, "moderation.post_rekeyed"])
def posts(member_id: str) -> Iterator[Item]:
    return _revisions(Post, chain(_owned(Post, member_id), _given_away(member_id)), member_id, "body", POST_WORDINGS)


@section("items", title=gettext_noop("What else you made"), order=32, presents=ITEM_WORDINGS)
def items(member_id: str) -> Iterator[Item]:
    return _revisions(models.Item, _owned(models.Item, member_id), member_id, "fields", ITEM_WORDINGS)


def _owned(model: type[Written], member_id: str) -> Iterator[tuple[str, None]]:
    ids = model.objects.filter(author_user_id=member_id).order_by("created_at", "id").values_list("id", flat=True)
    return ((each, None) for each in ids.iterator())


def _given_away(member_id: str) -> Iterator[tuple[str, Post]]:
    posts = models.given_away([member_id]).exclude(author_user_id__in=merges.accounts(member_id))
    return ((post.id, post) for post in abridged(posts).order_by("created_at", "id").iterator())


def _revisions(
    model: type[Written], ids: Iterable[tuple[str, Post | None]], member_id: str, text: str, wordings: tuple[str, ...]
) -> Iterator[Item]:
    """An id comes with its post if that is another's now. Then only what was written while it was theirs is given."""
    noun, accounts = str(model._meta.verbose_name), merges.accounts(member_id)
    for page in map(dict, limits.in_pages(ids, most=limits.PAGE_ROWS)):
        revision, place = 0, dict[str, str | None]()
        for event in events_of(((model.aggregate_type, each) for each in page), lambda one: one.event_type in wordings):
            stored, payload, post = event.stored, event.payload or {}, page[event.stored.aggregate_id]
            if stored.aggregate_version == 1:
                revision, place = 0, {name: payload[name] for name in PLACE if name in payload}
            revision += 1
            moment = times.effective(stored.occurred_at, stored.created_at, post.created_at if post else None)
            if post and member_id != payload.get(AUTHOR, post.member_at(AUTHOR, moment)):
                continue
            about = {f"{noun}_id": stored.aggregate_id, **place, "revision": revision, "at": stored.occurred_at}
            # Who else edited it is not the member's data.
            by_another = bool({stored.actor_id, payload.get(AUTHOR)} - {None, *accounts})
            words = {name: payload[name] for name in (text, "url") if name in payload}
            fields = about | {"by_someone_else": by_another} | words
            heading = f"{capfirst(gettext(noun_for(place.get('kind') or noun)))} {stored.aggregate_id}"
            if revision > 1:
                heading = gettext("%(what)s, revision %(number)d") % {"what": heading, "number": revision}
            shown = fields | {"by_someone_else": by_another or None}
            yield Item(fields, heading=heading, shown=readable(shown, f"{noun}_id", "kind", "revision", erased=[text]))


def _deleted(model: type[Post | models.Item], before: datetime, after: str) -> Iterable[str]:
    deleted = model.objects.filter(deleted=True, has_text=True, updated_at__lt=before, id__gt=after)
    return deleted.order_by("id").values_list("id", flat=True)


for _name, _model, _also in (("posts", Post, "the notifications of its mentions, "), ("items", models.Item, "")):
    retention.policy_subjects.add(
        f"deleted_{_name}",
        retention.PolicySubject(
            f"Deleted {_name}",
            _model.aggregate_type,
            partial(_deleted, _model),
            f"Every revision goes, with its search entry, {_also}and the metadata of its events. "
            "Its files stay, and so do the reports and decisions about it.",
        ),
    )
