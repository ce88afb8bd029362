"""Deliveries, done in the test's own process."""

from django.utils import timezone

from ledger.delivery import cursor, turns
from ledger.delivery.models import Delivery, Subscriber
from ledger.log import relay, tree


def deliver(*, failing=False):
    """Seal and deliver until nothing is due. Unless `failing` is set, a failed delivery fails the test."""
    while True:
        relay.seal()
        cursor.enrol_handlers(tree.size())
        due = [each.id for each in cursor.upcoming() if not each.in_seconds]
        if not [subscriber_id for subscriber_id in due if turns.take(subscriber_id)]:
            break
    if not failing:
        failed = Delivery.objects.filter(finished_at=None).values_list("subscriber_id", "event_type", "last_error")
        assert not list(failed), f"These deliveries failed (the log has the tracebacks): {list(failed)}"


def skip_the_wait():
    """Make every retry due, and end every rest and lease."""
    Delivery.objects.exclude(due_at=None).update(due_at=timezone.now())
    Subscriber.objects.update(busy_until=None)
