"""Threads and posts. A title or body is the author's, whoever edits it."""

from typing import Annotated

from ledger.payloads import Id, Moderated, OptionalId, OptionalMemberId, Payload, Personal
from ledger.registry import event

THREAD = "thread"
POST = "post"

AuthorsText = Annotated[str | None, Personal("author_user_id")]


@event("thread.created", on=THREAD, says="started the thread", first=True, platform=True)
class ThreadCreated(Payload):
    """A thread was started."""

    title: AuthorsText
    author_user_id: OptionalMemberId = None
    category_id: OptionalId = None


@event("thread.updated", on=THREAD, says="renamed the thread", platform=True)
class ThreadUpdated(Payload):
    """A thread's title changed."""

    title: AuthorsText


@event("thread.moved", on=THREAD, says="moved the thread", platform=True)
class ThreadMoved(Payload):
    """A thread moved to another category."""

    category_id: OptionalId


@event("thread.deleted", on=THREAD, says="deleted the thread", platform=True)
class ThreadDeleted(Payload):
    """A thread was deleted on the platform. Its text stays in the ledger."""


@event("thread.undeleted", on=THREAD, says="undeleted the thread", platform=True)
class ThreadUndeleted(Payload):
    """A thread's deletion was undone."""


@event("post.created", on=POST, says="wrote the post", first=True, platform=True)
class PostCreated(Payload):
    """A post was written."""

    thread_id: Id
    body: AuthorsText
    author_user_id: OptionalMemberId = None


@event("post.updated", on=POST, says="edited the post", platform=True)
class PostUpdated(Payload):
    """A post was edited."""

    body: AuthorsText


@event("post.deleted", on=POST, says="deleted the post", platform=True)
class PostDeleted(Payload):
    """A post was deleted on the platform. Its text stays in the ledger."""


@event("post.undeleted", on=POST, says="undeleted the post", platform=True)
class PostUndeleted(Payload):
    """A post's deletion was undone."""


@event("thread.hidden", on=THREAD, says="hid the thread")
class ThreadHidden(Moderated):
    """A moderator hid a thread."""


@event("thread.restored", on=THREAD, says="restored the thread")
class ThreadRestored(Moderated):
    """A thread is no longer hidden."""


@event("thread.locked", on=THREAD, says="locked the thread")
class ThreadLocked(Moderated):
    """A moderator closed a thread to new posts."""


@event("thread.unlocked", on=THREAD, says="unlocked the thread")
class ThreadUnlocked(Moderated):
    """A thread takes new posts again."""


@event("post.hidden", on=POST, says="hid the post")
class PostHidden(Moderated):
    """A moderator hid a post."""


@event("post.restored", on=POST, says="restored the post")
class PostRestored(Moderated):
    """A post is no longer hidden."""
