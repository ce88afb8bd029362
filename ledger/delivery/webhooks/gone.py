"""A receiver that answers 410 wants no more messages."""

from django.db import transaction

from ledger.delivery import events
from ledger.delivery.models import Subscriber
from ledger.identity import accounts
from ledger.notifications import services as notifications
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import context

SYSTEM = "system:delivery"
PAUSED = notifications.kind("webhook_gone", says="paused a webhook, because its receiver answered 410 Gone")


@transaction.atomic
def pause(subscriber_id: str) -> None:
    """Pause the webhook, and tell everybody who can resume it."""
    if not Subscriber.objects.filter(id=subscriber_id, paused=False).update(paused=True):
        return
    with context.acting(actor_id=None, recorded_by=SYSTEM):
        (receipt,) = record(WorkflowEvent(subscriber_id, events.SubscriptionPaused(receiver_is_gone=True)))
        notifications.notify(
            recipient_ids=[staff.id for staff in accounts.everyone() if staff.has_perm(events.MANAGE)],
            kind=PAUSED,
            occasion=receipt.event_id,
            target_type=events.SUBSCRIPTION,
            target_id=subscriber_id,
        )
