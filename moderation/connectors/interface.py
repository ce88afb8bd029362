"""What a platform module implements: translate what arrives, fetch what was missed, and enforce a decision.

A module touches no database and retries nothing. It lets the session's errors through, and is called again later.
"""

import hmac
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from ledger.runtime.hooks import Registry
from moderation.connectors.records import Record, Ref
from moderation.connectors.session import GONE, Down, KeyRefused, Rejected, Response, Session, Trouble

if TYPE_CHECKING:
    # Models import this module, and that one must wait until every app's models are loaded.
    from moderation.member_pages.messages import Letter

# JSON that is stored in the clear, so it holds ids and positions, and nobody's text. It starts as {}.
Cursor = dict[str, Any]
Kind = Literal["hide", "restore", "lock", "unlock", "warn", "suspend", "unsuspend", "close_flag", "anonymise"]


class Site(NamedTuple):
    """One connection's settings."""

    # With no slash at its end.
    url: str
    api_key: str
    api_username: str | None
    # Whether the owner wants private messages that nobody reported. If not, do not spend requests on them.
    private_messages: bool
    connected_at: datetime
    # `known(type, after, limit)`: in text order, the ids above `after` of what the ledger has and is not deleted.
    # For FLAG, those of the flags that are open here.
    known: Callable[[str, str, int], list[str]]
    # `public_authors(type, ids)`: of those that the ledger has as public, each one's author. It is for a platform that
    # gives the same 404 for what is deleted and for what is out of the key's sight.
    public_authors: Callable[[str, Sequence[str]], dict[str, str]] = lambda aggregate_type, ids: {}


class Page(NamedTuple):
    """Its records and its cursor are stored together, or not at all. Make it with as few requests as you can."""

    records: Sequence[Record]
    cursor: Cursor
    # Whether to go on at once. If not, a backfill is over, and polling waits for its next pass.
    more: bool
    # Of a backfill: an estimate of all its members, threads, posts and items, if this page gives one.
    total: int | None = None


class Instruction(NamedTuple):
    """Something to do on the platform."""

    # The same on every attempt, so it can serve as an idempotency key.
    id: str
    kind: Kind
    # A member for `warn`, `suspend`, `unsuspend` and `anonymise`, and Ref(FLAG, id) for `close_flag`.
    # To hide or restore a member means their profile.
    target: Ref
    # What the target is part of, such as a message's room.
    parent: Ref | None = None
    # The target's address, if the ledger has one.
    url: str | None = None
    # The statement of reasons, for the member, as plain text. None for an undoing or an erased member, and for a
    # `suspend` that only moves the end because another suspension is over.
    statement: str | None = None
    # The same in one line, of at most 300 characters.
    reason: str | None = None
    # When a suspension ends, or None for never. An `unsuspend` follows at that time, and has it here too. One that
    # follows a revocation has None.
    until: datetime | None = None
    # For `suspend`: whether the member has another suspension running.
    overlaps: bool = False
    # When a suspension is over: what may be lifted. It is "any" if a suspension that was made there was revoked here,
    # and "nothing" if ours never took effect or was `AlreadySo`. With "ours", undo only the call that `suspend` makes.
    lifts: Literal["nothing", "ours", "any"] = "nothing"
    # For `close_flag`. None if the case gave no verdict on its reports.
    verdict: Literal["upheld", "dismissed"] | None = None
    # Whether an earlier attempt may have reached the platform.
    again: bool = False


class Manual(NamedTuple):
    """The platform has no call for it, so a person must do it."""

    # What to do, in a sentence. It is stored in the clear, so it quotes nobody.
    text: str
    url: str | None = None


class AlreadySo:
    """A `suspend` found the member suspended, so its end must not lift that."""


Outcome = Manual | AlreadySo | None


class Platform(ABC):
    """Register a subclass with `@platform`."""

    name: ClassVar[str]
    title: ClassVar[str]
    # A path that answers a GET only while the key has its rights. It tells "this is gone" from "you are shut out".
    probe: ClassVar[str]
    # For the admin's guide, in plain sentences: how to make the key, and how to add the webhook, if it has them.
    key_steps: ClassVar[Sequence[str]]
    webhook_steps: ClassVar[Sequence[str]] = ()
    # Whether the platform makes the webhook's secret, so that it is pasted here and not there.
    makes_secret: ClassVar[bool] = False
    # What `api_username` is for, if the platform takes one.
    username_help: ClassVar[str] = ""
    # By kind of instruction, what a moderator must know first, such as that it cannot be undone there.
    cautions: ClassVar[Mapping[str, str]] = {}
    poll_seconds: ClassVar[int] = 60
    # Pages read these from the class.
    do_not_call_in_templates = True

    def __init__(self, site: Site) -> None:
        self.site = site
        self.http = Session(site.url, self.credentials(), self.trouble)

    def credentials(self) -> dict[str, str]:
        """The headers of every request."""
        return {"Authorization": f"Bearer {self.site.api_key}"}

    def trouble(self, response: Response) -> Trouble:
        """What an answer other than 2xx means. Override it where the platform has its own way to say so."""
        if response.status in (408, 429) or response.status >= 500:
            return Down.answering(response)
        if response.status in (403, *GONE):
            self.require_access()
        return KeyRefused() if response.status == 401 else Rejected(response)

    def require_access(self) -> None:
        """Raises a `Trouble` unless the platform itself answers, and the key still has its rights."""
        if self.http.request("GET", self.probe, allow=(403, *GONE)).status >= 400:
            raise KeyRefused("The platform refused the key, or a proxy is in the way. Check the connection.")

    @abstractmethod
    def check(self) -> list[str]:
        """Try the key, and change nothing. Gives a sentence for each permission that it lacks."""

    def is_signed(self, headers: Mapping[str, str], body: bytes, secret: str) -> bool:
        """Whether a webhook is the platform's. Header names match in any case."""
        return False

    def translate(self, headers: Mapping[str, str], body: bytes) -> Iterable[Record]:
        """A signed webhook's records. It makes no request: for whatever the body lacks, give a `Fetch`."""
        return ()

    @abstractmethod
    def fetch(self, target: Ref) -> Iterable[Record]:
        """One thing as it is now, or a `Deletion` if it is gone."""

    @abstractmethod
    def backfill(self, cursor: Cursor) -> Page:
        """The next page of all that the platform has."""

    @abstractmethod
    def poll(self, cursor: Cursor) -> Page:
        """The next page of what webhooks may have missed. The first cursor is {}, and may come during a backfill."""

    @abstractmethod
    def enforce(self, instruction: Instruction) -> Outcome:
        """Make it so, and give None once it is. A `Rejected` that you let through marks the instruction as failed.

        It may be so already, by an earlier attempt or by a moderator there, and must not be done twice. So look
        first. Where nothing shows whether it was done and `instruction.again` is set, leave it to a person.
        """

    def tell(self, member_id: str, letter: "Letter") -> None:
        """Send a member a private message, where the platform can. Without it, or after a `Rejected`, they get mail."""
        raise NotImplementedError


platforms: Registry[type[Platform]] = Registry("platform")


def platform(module: type[Platform]) -> type[Platform]:
    return platforms.add(module.name, module)


def has_signature(given: str | None, body: bytes, secret: str) -> bool:
    """For the usual `sha256=HEX`: an HMAC of the raw body."""
    expected = f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"
    return hmac.compare_digest(expected.encode(), (given or "").encode(errors="replace"))
