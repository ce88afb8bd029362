"""What a platform module tells the ledger. Ids are the platform's own: the connection's name is added later.

A record says how something is, not what happened to it, so giving one twice does no harm. The ledger records only
what differs. A record from a request counts as true at that moment. One from a webhook may be old, so where it differs
and has no time that proves it newer, the ledger asks `Platform.fetch`.

`UNSET` means that the platform did not say, and leaves the ledger's value alone. Times have a zone.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import ClassVar, Literal, NamedTuple

from msgspec import UNSET, Struct, UnsetType

from ledger.identity.events import USER
from moderation.content.events import ITEM, POST, THREAD

__all__ = ["ITEM", "POST", "THREAD", "USER"]

FLAG = "flag"
# A platform may round the end that we gave a suspension.
SAME_END = timedelta(minutes=1)
Text = str | UnsetType | None


class Ref(NamedTuple):
    # USER, THREAD, POST or ITEM. In a `Fetch` it may be FLAG, or any word that the module knows.
    type: str
    id: str


class Entity(Struct, kw_only=True):
    type: ClassVar[str]
    id: str
    # None if the platform does not say.
    created_at: datetime | None = None
    # When its text became as it is here, which is `created_at` if it was never edited. None if nobody knows.
    edited_at: datetime | None = None
    url: Text = UNSET

    @property
    def ref(self) -> Ref:
        return Ref(self.type, self.id)


class Member(Entity):
    type = USER
    username: str
    email: Text = UNSET
    display_name: Text = UNSET
    bio: Text = UNSET
    language: Text = UNSET


class Written(Entity, kw_only=True):
    author_id: str | None = None
    # Set it on each private thing, not only on its parent. It comes in as a flag's evidence, or if the owner asked.
    private: bool = False


class Thread(Written):
    type = THREAD
    title: str
    category_id: Text = UNSET


class Post(Written):
    type = POST
    thread_id: str
    # None if the platform no longer has the text.
    body: str | None


class Item(Written):
    """Content that is no forum post, such as a status or a chat message. Its parent and author never change."""

    type = ITEM
    kind: str
    # None if the platform no longer has the text.
    fields: dict[str, str] | None
    parent: Ref | None = None
    category_id: str | None = None


class Deletion(Struct):
    """Whether it is deleted there, or the account closed. If the ledger lacks the target, this waits for it.

    Where a moderator deleted it, set `by_moderator` and give a `Restriction` too. If the ledger itself had it
    removed, both count as the echo of that.
    """

    target: Ref
    deleted: bool = True
    at: datetime | None = None
    by_moderator: bool = False
    # Whether nothing can bring it back. Then our own removal is a deletion too, once the hide is undone.
    for_good: bool = False


class Restriction(Struct):
    """Whether it is hidden, locked or suspended there. Where the ledger differs, that is a decision made elsewhere.

    The ledger tells its own acts from new decisions, so report what you see, whoever did it.
    """

    target: Ref
    kind: Literal["hide", "lock", "suspend"]
    in_force: bool
    at: datetime | None = None
    # None for no end. Leave it UNSET on a platform whose suspensions have no dates.
    ends_at: datetime | UnsetType | None = UNSET
    reason: str | None = None
    # A moderator's name.
    by: str | None = None
    # Whether it comes from a list that lacks the details. If the ledger differs, the target is fetched.
    partial: bool = False
    # Whether its author, and not only a moderator, can have lifted it.
    author_can_lift: bool = False


class Warned(Struct):
    """A warning that was given there. Leave out those that `enforce` sent."""

    id: str
    member_id: str
    at: datetime
    reason: str | None = None
    by: str | None = None


class Flag(Struct, kw_only=True):
    """One member's report of one target. Leave out any that `enforce` made.

    `id` is what the platform closes. Several may share it, and it is closed once all of their cases are decided.
    """

    id: str
    target: Ref
    reporter_id: str
    at: datetime
    reason: str
    details: str | None = None
    # None while it is open. If it was closed there, its case here closes too, or never opens.
    outcome: Literal["upheld", "dismissed", "closed"] | None = None
    # The target, and whatever helps to judge it. These are recorded first, even if they are private.
    evidence: Sequence["Record"] = ()


class FlagClosed(Struct):
    """A flag was deleted there, so only its id is known."""

    id: str


class Fetch(Struct):
    """Have `Platform.fetch` asked about this soon. The id is stored in the clear, so it must hold nobody's text."""

    target: Ref


class Unlisted(Struct):
    """A list that should have had this lacked it. It is fetched if the ledger has it as public and in sight."""

    target: Ref


Record = Member | Thread | Post | Item | Deletion | Restriction | Warned | Flag | FlagClosed | Fetch | Unlisted
