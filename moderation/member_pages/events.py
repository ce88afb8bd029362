"""Notices, the links to members' pages, rules in other languages, and the messages that are sent."""

from datetime import datetime
from typing import Annotated, Literal

from ledger.payloads import Id, Payload, Personal
from ledger.registry import event

NOTICE = "moderation.notice"
PAGE_LINK = "moderation.page_link"
MEMBER_LINK = "moderation.member_link"
WORDING = "moderation.wording"
MESSAGE = "moderation.message"
STAFF_ADDRESS = "moderation.staff_address"

NotifiersText = Annotated[str | None, Personal("notifier_id")]
OwnText = Annotated[str | None, Personal()]
Failure = Literal["no_address", "refused"]


@event("moderation.notice_received", on=NOTICE, says="gave notice", first=True)
class NoticeReceived(Payload):
    """Somebody gave notice, in good faith, of what is at an address. The report with the same id has their reasons."""

    notifier_id: Id
    url: NotifiersText
    category: Id
    language: Id
    target_type: Id
    target_id: Id
    case_id: Id
    # False if the target is an item that only stands for the address.
    matched: bool
    name: NotifiersText = None
    email: NotifiersText = None


@event("moderation.page_link_replaced", on=PAGE_LINK, says="replaced the link", first=None)
class PageLinkReplaced(Payload):
    """The page of the decision or notice with this id has a new link, and the earlier ones are dead."""


@event("moderation.member_link_made", on=MEMBER_LINK, says="made a link to a member's own page", first=True)
class MemberLinkMade(Payload):
    """The platform vouched for a member. The link itself is never in an event."""

    user_id: Id
    expires_at: datetime


@event("moderation.rule_worded", on=WORDING, says="worded the rule in another language", first=None)
class RuleWorded(Payload):
    """A rule, as it was at a version, got a wording in one language."""

    rule: Id
    rule_version: int
    language: Id
    title: OwnText
    text: OwnText


@event("moderation.message_queued", on=MESSAGE, says="queued a message", first=True)
class MessageQueued(Payload):
    """Somebody is to be told something. Its words and their address are looked up when it is sent."""

    recipient_id: Id
    kind: Id
    occasion: Id
    about_type: Id
    about_id: Id


@event("moderation.message_sent", on=MESSAGE, says="sent the message")
class MessageSent(Payload):
    """The mail server, or the platform, took the message."""

    carrier: Id


@event("moderation.message_failed", on=MESSAGE, says="gave the message up")
class MessageFailed(Payload):
    """The message can never arrive, so it is not tried again."""

    cause: Failure


@event("moderation.staff_address_set", on=STAFF_ADDRESS, says="set their e-mail address", first=None)
class StaffAddressSet(Payload):
    """A staff member gave an address for urgent mail, or took it away."""

    staff_id: Id
    email: Annotated[str | None, Personal("staff_id")] = None
