"""Threads, posts and items in exports and retention policies."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import chain

from django.utils.text import capfirst
from django.utils.translation import gettext, gettext_noop

from ledger import retention
from ledger.formats import limits
from ledger.member_export import Item, events_of, readable, section
from ledger.models import DataKey
from moderation.content import models
from moderation.content.models import Post, Thread, Written, noun_for

THREAD_WORDINGS = ("thread.created", "thread.updated")
POST_WORDINGS = ("post.created", "post.updated", "post.reassigned")
ITEM_WORDINGS = ("content.item.created", "content.item.updated")
PLACE = ("kind", "thread_id", "parent_type", "parent_id", "category_id")


@section("threads", title=gettext_noop("Your threads"), order=20, presents=THREAD_WORDINGS)
def threads(member_id: str) -> Iterator[Item]:
    return _revisions(Thread, _owned(Thread, member_id), member_id, "title", THREAD_WORDINGS)


@section("posts", title=gettext_noop("Your posts"), order=30, presents=POST_WORDINGS)
def posts(member_id: str) -> Iterator[Item]:
    return _revisions(Post, chain(_owned(Post, member_id), _given_away(member_id)), member_id, "body", POST_WORDINGS)


@section("items", title=gettext_noop("What else you made"), order=32, presents=ITEM_WORDINGS)
def items(member_id: str) -> Iterator[Item]:
    return _revisions(models.Item, _owned(models.Item, member_id), member_id, "fields", ITEM_WORDINGS)


def _owned(model: type[Written], member_id: str) -> Iterator[tuple[str, bool]]:
    ids = model.objects.filter(author_user_id=member_id).order_by("created_at", "id").values_list("id", flat=True)
    return ((each, True) for each in ids.iterator())


def _given_away(member_id: str) -> Iterator[tuple[str, bool]]:
    keyed = DataKey.objects.filter(owner=member_id, aggregate_type=Post.aggregate_type).values("aggregate_id")
    former = Post.objects.filter(id__in=keyed, former_author_ids__contains=[member_id]).order_by("created_at", "id")
    return ((each, False) for each in former.values_list("id", flat=True).iterator())


def _revisions(
    model: type[Written], ids: Iterable[tuple[str, bool]], member_id: str, text: str, wordings: tuple[str, ...]
) -> Iterator[Item]:
    """Each id comes with whether it is the member's now. If not, only what was written while it was is given."""
    noun = str(model._meta.verbose_name)
    for page in map(dict, limits.in_pages(ids, most=limits.PAGE_ROWS)):
        revision, owner, place = 0, None, dict[str, str | None]()
        for event in events_of(((model.aggregate_type, each) for each in page), lambda one: one.event_type in wordings):
            stored, payload = event.stored, event.payload or {}
            if stored.aggregate_version == 1:
                revision, place = 0, {name: payload[name] for name in PLACE if name in payload}
            revision, owner = revision + 1, payload.get("author_user_id", owner)
            if not (page[stored.aggregate_id] or owner == member_id):
                continue
            about = {f"{noun}_id": stored.aggregate_id, **place, "revision": revision, "at": stored.occurred_at}
            # Who else edited it is not the member's data.
            by_another = stored.actor_id not in (member_id, None) or owner != member_id
            fields = (
                about
                | {"by_someone_else": by_another}
                | {name: payload[name] for name in (text, "url") if name in payload}
            )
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
