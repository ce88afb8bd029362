"""Deletion requests, retention holds, exports and retention policies.

The platform reads requests and exports, so none of their payloads names a hold or says what it covers.
An officer's reasons might, so they are an aggregate of their own.
"""

from datetime import datetime
from typing import Annotated, Literal

from ledger.payloads import Id, Payload, Personal
from ledger.registry import aggregate, event

DELETION = "privacy.deletion"
REASONS = "privacy.reasons"
HOLD = "privacy.hold"
EXPORT = "privacy.export"
POLICY = "privacy.policy"
# Its id comes from `Resource.erased_mark`.
ERASED_CONTENT = aggregate("privacy.erased_content", read_permission="ledger.view_erasures")

# Filed under the resource that it concerns, and erased with it: see `Resource.dossier`.
Reason = Annotated[str | None, Personal("dossier")]


class RequestStep(Payload):
    request_id: Id
    resource_type: Id
    resource_id: Id


class HoldStep(Payload):
    hold_id: Id
    resource_type: Id
    resource_id: Id


@event("privacy.deletion_requested", on=DELETION, says="requested the deletion", first=True)
class DeletionRequested(RequestStep):
    """Somebody asked for a person, thread, post, item or attachment to be erased."""

    received_at: datetime
    due_at: datetime


@event("privacy.deletion_backdated", on=DELETION, says="gave an earlier date of receipt")
class DeletionBackdated(RequestStep):
    """The same thing was asked for again, with an earlier date of receipt. The deadline counts from that."""

    received_at: datetime
    due_at: datetime


@event("privacy.deletion_extended", on=DELETION, says="extended the deadline")
class DeletionExtended(RequestStep):
    """The request got two more months."""

    due_at: datetime


@event("privacy.deletion_approved", on=DELETION, says="approved the deletion")
class DeletionApproved(RequestStep):
    """The erasure may go ahead."""


@event("privacy.deletion_rejected", on=DELETION, says="rejected the request")
class DeletionRejected(RequestStep):
    """Nothing will be erased."""


@event("privacy.reason_given", on=REASONS, says="gave a reason", first=None)
class ReasonGiven(RequestStep):
    """Why an officer approved, rejected or extended a deletion request. It is recorded with that step."""

    step: Literal["decision", "extension"]
    reason: Reason


@event("privacy.holds_confirmed", on=REASONS, says="confirmed erasing before scheduled holds start", first=None)
class HoldsConfirmed(RequestStep):
    """The approver saw these scheduled holds, and let the erasure go ahead of them."""

    hold_ids: list[str]


@event("privacy.deletion_held", on=DELETION, says="put the request on hold")
class DeletionHeld(RequestStep):
    """A hold that was in force at approval keeps some or all of the data."""


@event("privacy.erasure_blocked", on=DELETION, says="met a hold while erasing")
class ErasureBlocked(RequestStep):
    """The erasure met a hold that began after approval."""


@event("privacy.erasure_resumed", on=DELETION, says="resumed the erasure")
class ErasureResumed(RequestStep):
    """A held request goes on."""


@event("privacy.erasure_completed", on=DELETION, says="completed the erasure")
class ErasureCompleted(RequestStep):
    """The keys are destroyed, and all that was derived from them is gone."""

    # How many data keys this request destroyed, by aggregate type.
    erased: dict[str, int]
    # How many of the member's acts stay readable, because they were stored with no subject. None if not counted.
    unencrypted_events: int | None = None
    # How many posts, files and so on those keys were in. None if not counted.
    entities: dict[str, int] | None = None


@event("privacy.content_closed", on=ERASED_CONTENT, says="closed it to new text", first=None)
class ContentClosed(RequestStep):
    """From here on, the ledger takes no edit of this erased thread or post."""


@event("privacy.retention_hold_created", on=HOLD, says="placed the hold", first=True)
class HoldCreated(HoldStep):
    """Nothing that the hold covers may be erased from its start to its end."""

    reason: Reason
    starts_at: datetime
    ends_at: datetime | None = None


@event("privacy.retention_hold_released", on=HOLD, says="released the hold")
class HoldReleased(HoldStep):
    """A hold was ended by hand."""

    reason: Reason


@event("privacy.retention_hold_expired", on=HOLD, says="noted the hold's end")
class HoldExpired(HoldStep):
    """A hold's end has passed. It stopped counting then, however late this is recorded."""


@event("privacy.export_requested", on=EXPORT, says="requested the export", first=True)
class ExportRequested(RequestStep):
    """Somebody asked for a copy of a member's data."""


@event("privacy.export_completed", on=EXPORT, says="completed the export")
class ExportCompleted(RequestStep):
    """The ZIP can be downloaded."""

    byte_size: int
    expires_at: datetime


@event("privacy.export_failed", on=EXPORT, says="could not complete the export")
class ExportFailed(RequestStep):
    """The job failed or was cancelled, and left no file."""


@event("privacy.export_downloaded", on=EXPORT, says="downloaded the export")
class ExportDownloaded(RequestStep):
    """Somebody fetched the ZIP."""


@event("privacy.export_expired", on=EXPORT, says="removed the export's file")
class ExportExpired(RequestStep):
    """The ZIP was removed, because its time was up or some of its data was erased."""

    cause: Literal["time", "erasure"]


@event("privacy.retention_policy_drafted", on=POLICY, says="drafted the policy", first=None)
class PolicyDrafted(Payload):
    """A number of days was chosen. They do not apply until the draft is activated."""

    days: int
    # Whether the policy was active, and goes on with its earlier days meanwhile.
    stays_active: bool = False


@event("privacy.retention_policy_activated", on=POLICY, says="activated the policy")
class PolicyActivated(Payload):
    """The policy erases from now on."""


@event("privacy.retention_policy_stopped", on=POLICY, says="stopped the policy")
class PolicyStopped(Payload):
    """The policy erases nothing more."""
