from collections.abc import Iterable

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils.text import Truncator

from ledger import access
from ledger.aggregates import Aggregate, Content, Fact, Lookup
from ledger.db import locks
from moderation.content import events

READERS = (access.PLATFORM, access.MODERATOR, access.PRIVACY_OFFICER)


def _newest_flagged(model: str, *flags: str) -> list[models.Index]:
    """For the admin's filters, which would otherwise read every row to find the few."""
    return [
        models.Index(
            fields=["-created_at", "-id"], condition=models.Q(**{flag: True}), name=f"content_{model}_is_{flag}"
        )
        for flag in flags
    ]


class Thread(Aggregate):
    aggregate_type = events.THREAD
    readers = READERS
    personal_fields = ("title",)
    internal_fields = ("lock_changes", "title_changed_at", "category_id_changed_at", "deleted_changed_at")
    content = Content(
        text="title",
        author="author_user_id",
        flags={
            "hidden": (events.ThreadHidden, events.ThreadRestored),
            "locked": (events.ThreadLocked, events.ThreadUnlocked),
        },
        searched=True,
    )
    ever_locked = Lookup["Thread"]("id", when=lambda thread: thread.lock_changes)
    title = models.TextField(null=True)
    author_user_id = models.TextField("author", null=True)
    category_id = models.TextField("category", null=True)
    deleted = models.BooleanField(default=False)
    hidden = models.BooleanField(default=False)
    locked = models.BooleanField(default=False)
    # When it was locked, unlocked, locked again and so on, so that a gate can judge a post at its own time.
    lock_changes = ArrayField(models.DateTimeField(), default=list)
    title_changed_at = models.DateTimeField(null=True)
    category_id_changed_at = models.DateTimeField(null=True)
    deleted_changed_at = models.DateTimeField(null=True)

    class Meta(Aggregate.Meta):
        indexes = [
            models.Index(fields=["-created_at", "-id"], name="content_thread_newest"),
            models.Index(fields=["author_user_id", "created_at"], name="content_thread_author"),
            *_newest_flagged("thread", "deleted", "hidden", "locked"),
        ]

    def __str__(self) -> str:
        return Truncator(self.title).chars(120) if self.title else super().__str__()

    def apply(self, event: Fact) -> None:
        match event.data:
            case events.ThreadCreated() as created:
                self.title, self.author_user_id = created.title, created.author_user_id
                self.category_id = created.category_id
            case events.ThreadUpdated(title=title):
                self.set_if_newest(event, "title", title)
            case events.ThreadMoved(category_id=category_id):
                self.set_if_newest(event, "category_id", category_id)
            case events.ThreadDeleted():
                self.set_if_newest(event, "deleted", True)
            case events.ThreadUndeleted():
                self.set_if_newest(event, "deleted", False)
            # Moderators act on the state as it is, under its lock, so their events count in the order of versions.
            case events.ThreadHidden():
                self.hidden = True
            case events.ThreadRestored():
                self.hidden = False
            case events.ThreadLocked() if not self.locked:
                self.locked, self.lock_changes = True, [*self.lock_changes, event.effective_at]
            case events.ThreadUnlocked() if self.locked:
                self.locked, self.lock_changes = False, [*self.lock_changes, event.effective_at]

    def guards(self) -> Iterable[locks.Guard]:
        return [*super().guards(), locks.thread(self.id)]


class Post(Aggregate):
    aggregate_type = events.POST
    readers = READERS
    personal_fields = ("body",)
    internal_fields = ("body_changed_at", "deleted_changed_at", "has_text")
    content = Content(
        text="body",
        author="author_user_id",
        parent=(events.THREAD, "thread_id"),
        flags={"hidden": (events.PostHidden, events.PostRestored)},
        searched=True,
    )
    body = models.TextField(null=True)
    thread_id = models.TextField("thread")
    author_user_id = models.TextField("author", null=True)
    deleted = models.BooleanField(default=False)
    hidden = models.BooleanField(default=False)
    # Whether any revision can be read. One that arrived late can, though `body` is erased.
    has_text = models.BooleanField(default=False)
    body_changed_at = models.DateTimeField(null=True)
    deleted_changed_at = models.DateTimeField(null=True)

    class Meta(Aggregate.Meta):
        indexes = [
            models.Index(fields=["-created_at", "-id"], name="content_post_newest"),
            models.Index(fields=["thread_id", "created_at"], name="content_post_thread"),
            models.Index(fields=["author_user_id", "created_at"], name="content_post_author"),
            *_newest_flagged("post", "deleted", "hidden"),
            # What a retention policy may still have to erase.
            models.Index(fields=["id"], condition=models.Q(deleted=True, has_text=True), name="content_post_deleted"),
        ]

    def apply(self, event: Fact) -> None:
        self.has_text = self.has_text or getattr(event.data, "body", None) is not None
        match event.data:
            case events.PostUpdated(body=body):
                self.set_if_newest(event, "body", body)
            case events.PostCreated() as created:
                self.body, self.thread_id, self.author_user_id = created.body, created.thread_id, created.author_user_id
            case events.PostDeleted():
                self.set_if_newest(event, "deleted", True)
            case events.PostUndeleted():
                self.set_if_newest(event, "deleted", False)
            case events.PostHidden():
                self.hidden = True
            case events.PostRestored():
                self.hidden = False

    def guards(self) -> Iterable[locks.Guard]:
        return [*super().guards(), locks.thread(self.thread_id)]
