from bisect import bisect_right
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, ClassVar

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import HashIndex
from django.db import models
from django.utils.text import Truncator

from ledger import access
from ledger.aggregates import Aggregate, Content, Fact, Lookup
from ledger.db import locks
from ledger.models import DataKey
from moderation.content import events

READERS = (access.PLATFORM, access.MODERATOR, access.PRIVACY_OFFICER)
ITEM_CHANGES = ("fields", "parent_type", "parent_id", "category_id")
HEADINGS = ("title", "name", "subject")


def _newest_flagged(model: str, *flags: str) -> list[models.Index]:
    """For the admin's filters, which would otherwise read every row to find the few."""
    return [
        models.Index(
            fields=["-created_at", "-id"], condition=models.Q(**{flag: True}), name=f"content_{model}_is_{flag}"
        )
        for flag in flags
    ]


def _by_address(model: str) -> HashIndex:
    """For notices. A hash, because an address can be longer than a B-tree takes."""
    return HashIndex(fields=["url"], name=f"content_{model}_url")


class Written(Aggregate):
    """What threads, posts and items share."""

    readers = READERS
    internal_fields: ClassVar[tuple[str, ...]] = ("url_changed_at", "private_changed_at", "deleted_changed_at")
    author_user_id = models.TextField("author", null=True)
    url = models.TextField("web address", null=True)
    private = models.BooleanField(default=False)
    deleted = models.BooleanField(default=False)
    hidden = models.BooleanField(default=False)
    url_changed_at = models.DateTimeField(null=True)
    private_changed_at = models.DateTimeField(null=True)
    deleted_changed_at = models.DateTimeField(null=True)

    class Meta(Aggregate.Meta):
        abstract = True

    def state(self) -> dict[str, Any]:
        """What is particular to it comes first."""
        shared = {field.attname for field in Written._meta.fields}
        return dict(sorted(super().state().items(), key=lambda field: field[0] in shared))

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.ThreadCreated() | events.PostCreated() | events.ItemCreated() as new:
                self.author_user_id = new.author_user_id
                self.set_given(event, "url", "private")
            case events.ThreadUpdated() | events.PostUpdated() | events.ItemUpdated():
                # An edit from before it was first seen would win the tie, and must not lay it open.
                is_stale = event.occurred_at < self.created_at and not event.data.private
                self.set_given(event, "url", *([] if is_stale else ["private"]))
            case events.ThreadDeleted() | events.PostDeleted() | events.ItemDeleted():
                self.set_if_newest(event, "deleted", True)
            case events.ThreadUndeleted() | events.PostUndeleted() | events.ItemUndeleted():
                self.set_if_newest(event, "deleted", False)
            # Moderators act on the state as it is, under its lock, so their events count in the order of versions.
            case events.ThreadHidden() | events.PostHidden() | events.ItemHidden():
                self.hidden = True
            case events.ThreadRestored() | events.PostRestored() | events.ItemRestored():
                self.hidden = False


class Thread(Written):
    aggregate_type = events.THREAD
    personal_fields = ("title", "url")
    internal_fields = (*Written.internal_fields, "title_changed_at", "category_id_changed_at")
    marked_private = Lookup["Thread"]("aggregate_type", when=lambda thread: thread.private)
    content = Content(
        text="title",
        author="author_user_id",
        flags={
            "hidden": (events.ThreadHidden, events.ThreadRestored),
            "locked": (events.ThreadLocked, events.ThreadUnlocked),
        },
        searched=True,
        private=marked_private,
    )
    title = models.TextField(null=True)
    category_id = models.TextField("category", null=True)
    locked = models.BooleanField(default=False)
    title_changed_at = models.DateTimeField(null=True)
    category_id_changed_at = models.DateTimeField(null=True)

    class Meta(Aggregate.Meta):
        indexes = [
            models.Index(fields=["-created_at", "-id"], name="content_thread_newest"),
            models.Index(fields=["author_user_id", "created_at"], name="content_thread_author"),
            _by_address("thread"),
            *_newest_flagged("thread", "deleted", "hidden", "locked"),
        ]

    def __str__(self) -> str:
        return Truncator(self.title).chars(120) if self.title and not self.private else super().__str__()

    def apply(self, event: Fact) -> None:
        super().apply(event)
        match event.data:
            case events.ThreadCreated(title=title, category_id=category_id):
                self.title, self.category_id = title, category_id
            case events.ThreadUpdated(title=title):
                self.set_if_newest(event, "title", title)
            case events.ThreadMoved(category_id=category_id):
                self.set_if_newest(event, "category_id", category_id)
            case events.ThreadLocked() | events.ThreadUnlocked():
                self.locked = isinstance(event.data, events.ThreadLocked)

    def guards(self) -> Iterable[locks.Guard]:
        return [*super().guards(), locks.thread(self.id)]


class Post(Written):
    aggregate_type = events.POST
    personal_fields = ("body", "url")
    internal_fields = (
        *Written.internal_fields,
        *("has_text", "former_author_ids", "former_until", "needs_rekeying", "body_changed_at", "thread_id_changed_at"),
    )
    marked_private = Lookup["Post"]("aggregate_type", when=lambda post: post.private)
    moved_to = Lookup["Post"]("thread_id", when=lambda post: post.thread_id_changed_at)
    reassigned_to = Lookup["Post"]("author_user_id", when=lambda post: post.former_author_ids)
    content = Content(
        text="body",
        author="author_user_id",
        parents={events.THREAD: "thread_id"},
        flags={"hidden": (events.PostHidden, events.PostRestored)},
        searched=True,
        reassigned=reassigned_to,
        private=marked_private,
    )
    body = models.TextField(null=True)
    thread_id = models.TextField("thread")
    # Whether any revision can be read. One that arrived late can, though `body` is erased.
    has_text = models.BooleanField(default=False)
    # Its former owners in turn, with "" for nobody, and when each gave it up. Null until it changes owner.
    former_author_ids = ArrayField(models.TextField(), null=True)
    former_until = ArrayField(models.DateTimeField(), null=True)
    # Whether its present text or address may still be under a former owner's key.
    needs_rekeying = models.BooleanField(default=False)
    body_changed_at = models.DateTimeField(null=True)
    thread_id_changed_at = models.DateTimeField(null=True)

    class Meta(Aggregate.Meta):
        indexes = [
            models.Index(fields=["-created_at", "-id"], name="content_post_newest"),
            models.Index(fields=["thread_id", "created_at"], name="content_post_thread"),
            models.Index(fields=["author_user_id", "created_at"], name="content_post_author"),
            _by_address("post"),
            *_newest_flagged("post", "deleted", "hidden"),
            # What a retention policy may still have to erase.
            models.Index(fields=["id"], condition=models.Q(deleted=True, has_text=True), name="content_post_deleted"),
        ]

    def former_authors(self) -> Collection[str]:
        return set(self.former_author_ids) - {self.author_user_id or ""} if self.former_author_ids else ()

    @property
    def author_user_id_changed_at(self) -> datetime | None:
        return self.former_until[-1] if self.former_until else None

    def member_at(self, field: str, moment: datetime) -> str | None:
        if not self.former_until:
            return super().member_at(field, moment)
        return [*(self.former_author_ids or ()), self.author_user_id][bisect_right(self.former_until, moment)] or None

    def apply(self, event: Fact) -> None:
        self.has_text = self.has_text or getattr(event.data, "body", None) is not None
        super().apply(event)
        match event.data:
            case events.PostUpdated(body=body):
                self.set_if_newest(event, "body", body)
            case events.PostCreated(body=body, thread_id=thread_id):
                self.body, self.thread_id = body, thread_id
            case events.PostMoved(thread_id=thread_id):
                self.set_if_newest(event, "thread_id", thread_id)
            case events.PostReassigned():
                self._reassign(event)
            case events.PostRekeyed(body=body, url=url):
                self.body, self.url, self.needs_rekeying = body or self.body, url or self.url, False

    def _reassign(self, event: Fact) -> None:
        owners, until = [*(self.former_author_ids or ()), self.author_user_id or ""], list(self.former_until or ())
        place = bisect_right(until, event.effective_at)
        until.insert(place, event.effective_at)
        owners.insert(place + 1, event.data.author_user_id or "")
        self.former_author_ids, self.former_until, self.author_user_id = owners[:-1], until, owners[-1] or None
        if place + 1 == len(until):
            self.set_if_newest(event, "body", event.data.body)
            # A newer edit may have arrived first, under the former owner's key.
            self.needs_rekeying = self.body_changed_at != event.effective_at or self.url_changed_at is not None
            self.body = event.data.body if self.body is None else self.body

    def guards(self) -> Iterable[locks.Guard]:
        return [*super().guards(), locks.thread(self.thread_id)]


class Item(Written):
    """Anything else that members make or that moderators judge, under the platform's own noun."""

    aggregate_type = events.ITEM
    personal_fields = ("fields", "text", "url")
    internal_fields = (*Written.internal_fields, "text", "has_text", *(f"{name}_changed_at" for name in ITEM_CHANGES))
    marked_private = Lookup["Item"]("aggregate_type", when=lambda item: item.private)
    content = Content(
        text="text",
        text_from="fields",
        author="author_user_id",
        # A parent of any other type only says which items belong together.
        parents=dict.fromkeys((events.THREAD, events.POST, events.ITEM), "parent_id"),
        parent_type="parent_type",
        flags={"hidden": (events.ItemHidden, events.ItemRestored)},
        searched=True,
        private=marked_private,
    )
    fields = models.JSONField(null=True)
    # All of the fields' text, for lists and search.
    text = models.TextField(null=True)
    kind = models.TextField()
    parent_type = models.TextField(null=True)
    parent_id = models.TextField("parent", null=True)
    category_id = models.TextField("category", null=True)
    has_text = models.BooleanField(default=False)
    fields_changed_at = models.DateTimeField(null=True)
    parent_type_changed_at = models.DateTimeField(null=True)
    parent_id_changed_at = models.DateTimeField(null=True)
    category_id_changed_at = models.DateTimeField(null=True)

    class Meta(Aggregate.Meta):
        indexes = [
            models.Index(fields=["-created_at", "-id"], name="content_item_newest"),
            models.Index(fields=["parent_id", "created_at"], name="content_item_parent"),
            models.Index(fields=["author_user_id", "created_at"], name="content_item_author"),
            models.Index(fields=["kind", "-created_at"], name="content_item_kind"),
            _by_address("item"),
            *_newest_flagged("item", "deleted", "hidden"),
            models.Index(fields=["id"], condition=models.Q(deleted=True, has_text=True), name="content_item_deleted"),
        ]

    @property
    def noun(self) -> str:
        return noun_for(self.kind) if self.kind else super().noun

    def state(self) -> dict[str, Any]:
        return super().state() | {"fields": None if self.fields is None else self.content_texts()}

    def content_texts(self) -> dict[str, str]:
        """Stored JSON has no order, so a heading comes first and the rest by name."""
        return dict(sorted((self.fields or {}).items(), key=lambda field: (field[0].lower() not in HEADINGS, field[0])))

    def apply(self, event: Fact) -> None:
        super().apply(event)
        match event.data:
            case events.ItemCreated() as new:
                self.kind, self.fields, self.category_id = new.kind, new.fields, new.category_id
                self.parent_type, self.parent_id = new.parent_type, new.parent_id
            case events.ItemUpdated():
                self.set_given(event, *ITEM_CHANGES)
            case _:
                return
        self.has_text = self.has_text or event.data.fields is not None
        self.text = (
            None if self.fields is None else " \N{MIDDLE DOT} ".join(filter(None, self.content_texts().values()))
        )

    def guards(self) -> Iterable[locks.Guard]:
        in_thread = [locks.thread(str(self.parent_id))] if self.parent_type == events.THREAD else []
        return [*super().guards(), *in_thread]


def given_away(member_ids: list[str]) -> models.QuerySet[Post]:
    """The posts that were once these members', and are another's now."""
    keyed = DataKey.objects.filter(owner__in=member_ids, aggregate_type=events.POST).values("aggregate_id")
    return Post.objects.filter(id__in=keyed, former_author_ids__overlap=member_ids).exclude(
        author_user_id__in=member_ids
    )


def noun_for(kind: str) -> str:
    return kind.replace("_", " ")
