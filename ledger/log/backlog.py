"""Waiting for the relay. A request never seals: only the relay and commands hold its lock and write checkpoints."""

import time

from ledger.errors import Unavailable
from ledger.formats.envelope import StoredEvent
from ledger.models import LogEntry, OutboxEntry

WAIT_SECONDS = 3


class NotSealedYet(Unavailable):
    """The relay has yet to seal the latest events. Try again."""


def wait() -> None:
    """Wait until the relay has sealed every event that is committed now."""
    last = OutboxEntry.objects.order_by("-id").values_list("id", flat=True).first()
    deadline = time.monotonic() + WAIT_SECONDS
    while last is not None and OutboxEntry.objects.filter(id__lte=last).exists():
        if time.monotonic() > deadline:
            raise NotSealedYet
        _pause()


def position_of(event: StoredEvent) -> int:
    if event.position is not None:
        return event.position
    wait()
    return LogEntry.objects.get(event_id=event.event_id).position


def _pause() -> None:
    time.sleep(0.02)
