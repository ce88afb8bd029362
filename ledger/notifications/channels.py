"""`notifications:{user_id}`: somebody's unread count."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache

from ledger import reading
from ledger.formats.envelope import StoredEvent
from ledger.live import frames
from ledger.notifications import services
from ledger.notifications.events import NOTIFICATION
from ledger.notifications.models import Notification


def badge(recipient_id: str) -> frames.Ids:
    return {"user_id": recipient_id, "unread": services.unread(recipient_id)}


def describe(events: Sequence[StoredEvent], followed: Collection[str]) -> Iterator[tuple[StoredEvent, str, frames.Ids]]:
    rows = Notification.objects.filter(id__in={event.aggregate_id for event in events})
    recipients = dict(rows.values_list("id", "recipient_id"))
    current = cache(badge)
    for event in events:
        recipient_id = recipients.get(event.aggregate_id) or _first_recipient(event)
        if recipient_id in followed:
            yield event, recipient_id, current(recipient_id)


def _first_recipient(event: StoredEvent) -> str:
    """The recipient in the notification's first event. The row of a withdrawn one no longer has it."""
    return next(reading.history(NOTIFICATION, event.aggregate_id)).data.recipient_id


frames.register(
    frames.Family(
        "notifications",
        "notification.badge",
        watches=lambda kind: kind.aggregate_type == NOTIFICATION,
        allows=services.may_read,
        describe=describe,
        snapshot=badge,
    )
)
