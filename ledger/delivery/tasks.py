"""How deliveries start: the relay hints that it sealed something, and the worker's dispatcher looks."""

from collections.abc import Sequence
from datetime import timedelta
from time import monotonic
from typing import Any

from celery import shared_task, signals
from django.utils import timezone

from ledger import broker
from ledger.delivery import cursor
from ledger.delivery.dispatcher import ALERT_SECONDS, HEARTBEAT, Dispatcher
from ledger.delivery.models import Delivery
from ledger.formats.envelope import StoredEvent
from ledger.log import relay
from ledger.runtime import heartbeats

FINISHED_KEPT = timedelta(days=7)
PRUNED_AT_ONCE = 5000

_dispatcher = Dispatcher()


@signals.worker_ready.connect
def start_dispatcher(**kwargs: Any) -> None:
    _dispatcher.start()


@shared_task(name="ledger.deliver")
def deliver() -> None:
    _dispatcher.wake()


@broker.every(seconds=600)
@shared_task(name="ledger.prune_deliveries")
def prune_deliveries() -> None:
    old = Delivery.objects.filter(finished_at__lt=timezone.now() - FINISHED_KEPT)
    while Delivery.objects.filter(id__in=old.values("id")[:PRUNED_AT_ONCE]).delete()[0]:
        pass


def hint() -> None:
    """Say that there is work, once the transaction commits. With no worker, hints would only pile up."""
    if not heartbeats.trouble(HEARTBEAT):
        broker.hint(deliver)


_hinted_until = 0.0


@relay.on_seal.register
def hint_at_new_events(events: Sequence[StoredEvent]) -> None:
    global _hinted_until
    # A handler's "now" is the first seal that knows of it, however much later a worker starts.
    cursor.enrol_handlers(events[0].position or 0)
    if monotonic() > _hinted_until:
        _hinted_until = monotonic() + ALERT_SECONDS / 2
        hint()
