"""Sending, reading, withholding and withdrawing notifications."""

from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from django.db import transaction

from ledger import access, entities, erasure
from ledger.db import locks
from ledger.errors import NotFound
from ledger.formats import limits
from ledger.formats.envelope import StoredEvent
from ledger.formats.ids import SERVER_PREFIXES, stream_of
from ledger.notifications import events
from ledger.notifications.models import Notification
from ledger.recorder import WorkflowEvent, record
from ledger.runtime.context import IMPORTED
from ledger.runtime.hooks import Registry

READ_OWN = access.permission(
    "notifications.view_own", "Read one's own notifications over REST", roles=access.ROLES, reads_only=True
)
MARK_MEMBERS = access.permission(
    "notifications.mark_members", "Mark members' notifications as read", roles=[access.PLATFORM]
)


class Kind(NamedTuple):
    name: str
    # Follows the actor's name in the admin.
    says: str


kinds: Registry[Kind] = Registry("kind of notification")


def kind(name: str, *, says: str) -> Kind:
    return kinds.add(name, Kind(name, says))


def is_news(event: StoredEvent) -> bool:
    """Imported history notifies nobody."""
    return event.origin is None and event.recorded_by != IMPORTED


def is_member(recipient_id: str) -> bool:
    return not recipient_id.startswith(SERVER_PREFIXES)


def may_read(principal: Any, recipient_id: str) -> bool:
    if recipient_id == principal.id:
        return True
    return principal.has_perm(events.READ_MEMBERS if is_member(recipient_id) else "notifications.view_notification")


def unread(recipient_id: str) -> int:
    return Notification.objects.filter(recipient_id=recipient_id, status=Notification.Status.UNREAD).count()


@transaction.atomic
def notify(
    *,
    recipient_ids: Sequence[str],
    kind: Kind,
    occasion: str,
    target_type: str,
    target_id: str,
    parent_id: str | None = None,
) -> None:
    """Notify once for an occasion, however often it is called. An erased member is passed over.

    It takes the recipients' guards. A caller that needs other guards too takes them all first, in one call.
    """
    locks.shared(map(locks.member, recipient_ids))
    if entities.exists(events.NOTIFICATION, _id_of(occasion, 0)):
        return
    erased = erasure.erased_among(recipient_ids)
    sent = []
    for place, recipient in enumerate(each for each in dict.fromkeys(recipient_ids) if each not in erased):
        notified = events.MemberNotified if is_member(recipient) else events.StaffNotified
        payload = notified(recipient, kind.name, target_type, target_id, parent_id)
        sent.append(WorkflowEvent(_id_of(occasion, place), payload))
    record(*sent)


@transaction.atomic
def mark_read(*, by: Any, notification_id: str) -> Notification:
    """Only its recipient may, or the platform for a member. Doing it again changes nothing."""
    notification = entities.lock(Notification, notification_id)
    recipient_id = notification.recipient_id or ""
    if notification.status not in Notification.SHOWN or not (recipient_id == by.id or is_member(recipient_id)):
        raise NotFound("There is no such notification.")
    if recipient_id != by.id:
        access.require(by, MARK_MEMBERS)
    if notification.status == Notification.Status.UNREAD:
        record(WorkflowEvent(notification_id, events.NotificationRead()))
    return entities.get(Notification, notification_id)


def mark_all_read(*, recipient_id: str) -> None:
    waiting = Notification.objects.filter(recipient_id=recipient_id, status=Notification.Status.UNREAD)
    for batch in limits.in_pages(waiting.values_list("id", flat=True), most=limits.BATCH_EVENTS):
        with transaction.atomic():
            locked = entities.lock_all((Notification, own_id) for own_id in batch)
            still = [each.id for each in locked if each and each.status == Notification.Status.UNREAD]
            record(*[WorkflowEvent(own_id, events.NotificationRead()) for own_id in still])


def sent_for(occasions: Collection[str]) -> list[Notification]:
    """These occasions' notifications. It asks the ledger, as a replay would bring back any missing row."""
    sent: list[Notification] = []
    for place in count():
        ids = {_id_of(occasion, place): occasion for occasion in occasions}
        found: list[Any] = list(entities.find_all((events.NOTIFICATION, own_id) for own_id in ids).values())
        if not found:
            break
        sent += found
        occasions = [ids[each.id] for each in found]
    return sent


@transaction.atomic
def set_withheld(wanted: Mapping[str, bool]) -> None:
    """Withhold or restore each notification, by its id. A restored one is as read or unread as it was."""
    for batch in limits.in_pages(sorted(wanted), most=limits.BATCH_EVENTS):
        steps = []
        for each in entities.lock_all((Notification, own_id) for own_id in batch):
            if wanted[each.id] and each.status in Notification.SHOWN:
                steps.append(WorkflowEvent(each.id, events.NotificationWithheld()))
            elif not wanted[each.id] and each.status == Notification.Status.WITHHELD:
                steps.append(WorkflowEvent(each.id, events.NotificationRestored()))
        record(*steps)


@transaction.atomic
def withdraw(*, occasions: Collection[str]) -> None:
    """Withdraw these occasions' notifications for good."""
    shown = [each.id for each in sent_for(occasions) if each.status != Notification.Status.GONE]
    for batch in limits.in_pages(shown, most=limits.BATCH_EVENTS):
        record(*[WorkflowEvent(own_id, events.NotificationWithdrawn()) for own_id in batch])


def _id_of(occasion: str, place: int) -> str:
    return stream_of(occasion, str(place)).hex()
