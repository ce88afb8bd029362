"""Threads, posts and items. Their text is the author's, whoever edits it.

A field that an edit leaves out stays as it was.
"""

from typing import Annotated
from unicodedata import category

from msgspec import UNSET, Meta, UnsetType

from ledger.payloads import Id, Identifier, Moderated, OptionalId, OptionalMemberId, Payload, Personal
from ledger.registry import event

THREAD = "thread"
POST = "post"
ITEM = "content.item"
MOST_FIELDS = 50
AuthorsText = Annotated[str | None, Personal("author_user_id")]
Address = Annotated[str | UnsetType | None, Personal("author_user_id")]
ChangedId = Annotated[str | UnsetType | None, Identifier()]
FieldName = Annotated[str, Meta(min_length=1, max_length=100)]
NamedTexts = Annotated[Annotated[dict[FieldName, str], Meta(max_length=MOST_FIELDS)] | None, Personal("author_user_id")]
Kind = Annotated[str, Meta(min_length=1, max_length=40, examples=["listing"])]


@event("thread.created", on=THREAD, says="started the thread", first=True, platform=True)
class ThreadCreated(Payload):
    """A thread was started."""

    title: AuthorsText
    author_user_id: OptionalMemberId = None
    category_id: OptionalId = None
    url: Address = UNSET
    private: bool | UnsetType = UNSET


@event("thread.updated", on=THREAD, says="renamed the thread", platform=True)
class ThreadUpdated(Payload):
    """A thread's title changed."""

    title: AuthorsText
    url: Address = UNSET
    private: bool | UnsetType = UNSET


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
    url: Address = UNSET
    private: bool | UnsetType = UNSET


@event("post.updated", on=POST, says="edited the post", platform=True)
class PostUpdated(Payload):
    """A post was edited. The text is that of whoever owned it at the time."""

    body: AuthorsText
    url: Address = UNSET
    private: bool | UnsetType = UNSET


@event("post.moved", on=POST, says="moved the post", platform=True, shared_name=True)
class PostMoved(Payload):
    """A post moved to another thread."""

    thread_id: Id


@event("post.reassigned", on=POST, says="gave the post another owner", platform=True, shared_name=True)
class PostReassigned(Payload):
    """A post changed owner. It brings the present text, which is the new owner's from now on."""

    author_user_id: OptionalMemberId
    body: AuthorsText


@event("moderation.post_rekeyed", on=POST, says="stored the post again as its new owner's")
class PostRekeyed(Payload):
    """After a change of owner, what was still under a former owner's key was stored again under the present one's."""

    body: AuthorsText = None
    url: AuthorsText = None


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


@event("content.item.created", on=ITEM, says="created it", first=True, platform=True, shared_name=True)
class ItemCreated(Payload):
    """Something was made that is neither a thread nor a post. `kind` is the platform's noun for it."""

    kind: Kind
    fields: NamedTexts
    author_user_id: OptionalMemberId = None
    parent_type: OptionalId = None
    parent_id: OptionalId = None
    category_id: OptionalId = None
    url: Address = UNSET
    private: bool | UnsetType = UNSET

    def __post_init__(self) -> None:
        # It is kept in the clear and shown in sentences, so it is a noun and not free text.
        if not (self.kind[0].isalnum() and all(each in " -_" or category(each)[0] in "LMN" for each in self.kind)):
            raise ValueError("`kind` must be a noun: letters and digits, with spaces, `-` or `_` between them")
        _check_parent(self)


@event("content.item.updated", on=ITEM, says="edited it", platform=True, shared_name=True)
class ItemUpdated(Payload):
    """An item was edited. `fields` has all of its text as it is now. It may also have moved."""

    fields: NamedTexts
    url: Address = UNSET
    private: bool | UnsetType = UNSET
    parent_type: ChangedId = UNSET
    parent_id: ChangedId = UNSET
    category_id: ChangedId = UNSET

    def __post_init__(self) -> None:
        _check_parent(self)


def _check_parent(item: ItemCreated | ItemUpdated) -> None:
    if type(item.parent_type) is not type(item.parent_id):
        raise ValueError("Give both `parent_type` and `parent_id`, or neither")


@event("content.item.deleted", on=ITEM, says="deleted it", platform=True, shared_name=True)
class ItemDeleted(Payload):
    """An item was deleted on the platform. Its text stays in the ledger."""


@event("content.item.undeleted", on=ITEM, says="undeleted it", platform=True, shared_name=True)
class ItemUndeleted(Payload):
    """An item's deletion was undone."""


@event("content.item.hidden", on=ITEM, says="hid it", shared_name=True)
class ItemHidden(Moderated):
    """A moderator hid an item."""


@event("content.item.restored", on=ITEM, says="restored it", shared_name=True)
class ItemRestored(Moderated):
    """An item is no longer hidden."""
