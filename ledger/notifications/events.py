"""Notifications. What one is about is its recipient's data, so it goes when they are erased."""

from typing import Annotated

from ledger import access
from ledger.payloads import Id, OptionalId, Payload, Personal
from ledger.registry import event

NOTIFICATION = "ledger.notification"
READ_MEMBERS = access.permission(
    "notifications.view_members", "Read members' notifications", roles=[access.PLATFORM], reads_only=True
)


class Notified(Payload):
    recipient_id: Id
    kind: Id
    target_type: Id
    target_id: Annotated[str | None, Personal("recipient_id")]
    # What the target is part of, such as a post's thread.
    parent_id: OptionalId = None


@event("ledger.member_notified", on=NOTIFICATION, says="notified a member", first=True, read_permission=READ_MEMBERS)
class MemberNotified(Notified):
    """A member has a new notification, for the platform to show."""


@event("ledger.staff_notified", on=NOTIFICATION, says="notified a staff member", first=True)
class StaffNotified(Notified):
    """A staff member has a new notification in the admin."""


@event("ledger.notification_read", on=NOTIFICATION, says="marked the notification as read")
class NotificationRead(Payload):
    """The recipient has seen the notification."""


@event("ledger.notification_withheld", on=NOTIFICATION, says="withheld the notification", read_permission=READ_MEMBERS)
class NotificationWithheld(Payload):
    """What the notification is about was hidden or deleted, so it is no longer shown."""


@event("ledger.notification_restored", on=NOTIFICATION, says="restored the notification", read_permission=READ_MEMBERS)
class NotificationRestored(Payload):
    """What the notification is about can be seen again, and so can the notification."""


@event("ledger.notification_withdrawn", on=NOTIFICATION, says="withdrew the notification")
class NotificationWithdrawn(Payload):
    """What the notification was about was erased."""
