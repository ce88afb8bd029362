"""A webhook's life, with its dead letters, on a receiver that refuses every event."""

from contextlib import contextmanager

from django.test import override_settings

from ledger.recorder import record
from tests.support import facts
from tests.support.delivery import deliver
from tests.support.receiver import Receiver


@contextmanager
def paused(work):
    """In the block it is paused and has a dead letter. Afterwards it is deleted."""
    with Receiver() as receiver:
        webhook = {"url": receiver.url, "event_types": ["order.*"]}
        webhook_id = work.steps("subscriptions", webhook, "rotate-secret", "test", "retry", "pause", "resume")["id"]
        path = f"subscriptions/{webhook_id}/"
        receiver.answer = lambda data: 500
        record(*(facts.order(f"{webhook_id}-{n}") for n in range(3)))
        with override_settings(MODLEDGER_DELIVERY_ATTEMPTS=1):
            deliver(failing=True)
        work.post(f"{path}pause/")
        _, *letters = work.ann.get("dead-letters/", subscription_id=webhook_id).json()["results"]
        for letter, step in zip(letters, ("retry", "skip"), strict=True):
            work.post(f"dead-letters/{letter['id']}/{step}/")
        work.post(f"{path}change/", {"event_types": ["order.*", "post.*"]})
        yield
        with work.noting("(fewer types)"):
            work.post(f"{path}change/", {"event_types": ["order.*"]})
        work.post(f"{path}rewind/", {"position": 0})
        work.delete(path)
