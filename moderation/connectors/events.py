"""Connections, and what became of the decisions sent over them. No key or secret enters an event."""

from typing import Annotated, Literal

from ledger.payloads import Id, OptionalId, Payload, Personal
from ledger.registry import event

CONNECTION = "moderation.connection"
ENFORCEMENT = "moderation.enforcement"

AboutMember = Annotated[str | None, Personal("user_id")]


class Settings(Payload, kw_only=True):
    url: str
    api_username: Annotated[str | None, Personal()] = None
    private_messages: bool = False


@event("moderation.connection_added", on=CONNECTION, says="added the connection", first=None)
class ConnectionAdded(Settings):
    """A platform was connected. Decisions from now on are enforced there."""

    platform: Id


@event("moderation.connection_changed", on=CONNECTION, says="edited the connection")
class ConnectionChanged(Settings):
    """A connection was edited, and is now as this says."""

    new_key: bool = False
    new_secret: bool = False


@event("moderation.connection_checked", on=CONNECTION, says="checked the connection")
class ConnectionChecked(Payload):
    """Somebody tried the connection's key and its permissions."""

    ok: bool


@event("moderation.backfill_started", on=CONNECTION, says="started a backfill")
class BackfillStarted(Payload):
    """A job began to fetch the platform's history."""

    job_id: Id


@event("moderation.connection_paused", on=CONNECTION, says="paused the connection")
class ConnectionPaused(Payload):
    """No request goes to the platform until the connection is resumed. Its webhooks are still stored."""


@event("moderation.connection_resumed", on=CONNECTION, says="resumed the connection")
class ConnectionResumed(Payload):
    """Polling, backfill and enforcement go on from where they were."""


@event("moderation.connection_deleted", on=CONNECTION, says="deleted the connection")
class ConnectionDeleted(Payload):
    """The connection's key and secret were removed. What it brought stays."""


@event("moderation.enforcement_requested", on=ENFORCEMENT, says="asked for it on the platform", first=True)
class EnforcementRequested(Payload):
    """Something is to be done on a platform. For a decision, its id is that of the event which called for it."""

    connection: Id
    kind: Id
    target_type: Id
    target_id: Id
    user_id: OptionalId = None
    # The action, suspension or report.
    decision_id: OptionalId = None
    # Whether it follows the decision's reversal or end.
    undoing: bool = False


@event("moderation.enforcement_answered", on=ENFORCEMENT, says="recorded the platform's answer")
class EnforcementAnswered(Payload):
    """The platform did it, refused it, or has no call for it."""

    status: Literal["enforced", "failed", "manual"]
    # In ModLedger's own words.
    summary: str | None = None
    answer: AboutMember = None
    url: AboutMember = None
    # Whether a suspension found the member suspended there already.
    already_so: bool = False


@event("moderation.enforcement_retried", on=ENFORCEMENT, says="had it tried again")
class EnforcementRetried(Payload):
    """It is pending again."""


@event("moderation.enforcement_closed", on=ENFORCEMENT, says="took it off the list")
class EnforcementClosed(Payload):
    """Somebody did it by hand or gave it up, or it is no longer called for."""

    cause: Literal["by_hand", "given_up", "needless"]
