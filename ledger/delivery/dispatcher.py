"""Inside each Celery worker: gives the subscribers that have work their turns, on threads of their own.

A turn never runs on Celery's pool, so no subscriber can keep jobs waiting. A subscriber has one thread at a time.
Each handler has its own, and subscriptions that were slow last time have a pool apart from the quick ones.
"""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event, Thread
from time import monotonic

from django.db import connection

from ledger import broker, db
from ledger.delivery import cursor, handlers, turns
from ledger.delivery.http.client import BeforeWait
from ledger.delivery.streams import session
from ledger.errors import Unavailable
from ledger.log import tree
from ledger.runtime import heartbeats

HEARTBEAT = "delivery worker"
QUICK_THREADS = 32
SLOW_THREADS = 16
# Database connections, shared by all webhooks and streams.
CONNECTIONS = 3
# Hints make it look sooner, but nothing depends on them.
LOOK_SECONDS = 2
# After a hint it looks often for a while, so a busy relay need not send one for every seal.
ALERT_SECONDS = 0.6
ALERT_LOOK_SECONDS = 0.025
# A turn costs as much as thirty events, so a busy handler of batches lets them gather for this long.
GATHER_SECONDS = 0.5
logger = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self) -> None:
        self._woken = Event()
        self._running: set[str] = set()
        self._gathers_until: dict[str, float] = {}
        self._quick = ThreadPoolExecutor(QUICK_THREADS, "delivery", db.use_pool, (CONNECTIONS,))
        self._slow = ThreadPoolExecutor(SLOW_THREADS, "slow-delivery", db.use_pool, (CONNECTIONS,))
        self._next_beat = self._alert_until = 0.0

    def start(self) -> None:
        self._handlers = ThreadPoolExecutor(len(handlers.registered) or 1, "handler")
        Thread(target=self._run, name="dispatcher", daemon=True).start()

    def wake(self) -> None:
        self._alert_until = monotonic() + ALERT_SECONDS
        self._woken.set()

    def _run(self) -> None:
        while not broker.worker_is_stopping():
            self._woken.clear()
            wait: float = LOOK_SECONDS
            try:
                wait = self._dispatch()
            except Exception as error:
                _recover(error)
            self._woken.wait(wait)

    def _dispatch(self) -> float:
        """Start the turns that are due, and give the seconds until the next look."""
        if monotonic() >= self._next_beat:
            heartbeats.beat(HEARTBEAT)
            cursor.enrol_handlers(tree.size())
            session.close_idle()
            self._next_beat = monotonic() + heartbeats.INTERVAL_SECONDS
        running = set(self._running)
        idle = [due for due in cursor.upcoming() if due.id not in running]
        idle = [
            due._replace(in_seconds=max(due.in_seconds, self._gathers_until.get(due.id, 0) - monotonic()))
            for due in idle
        ]
        for due in idle:
            if not due.in_seconds:
                self._running.add(due.id)
                if due.id in handlers.registered:
                    self._handlers.submit(self._take_handlers_turn, due.id)
                else:
                    (self._slow if due.slow else self._quick).submit(self._take_subscriptions_turn, due.id)
        usual = ALERT_LOOK_SECONDS if monotonic() < self._alert_until else LOOK_SECONDS
        return min([usual, *(due.in_seconds for due in idle if due.in_seconds)])

    def _take_handlers_turn(self, subscriber_id: str) -> None:
        db.forget_dropped_connection()
        if handlers.registered[subscriber_id].batch:
            self._gathers_until[subscriber_id] = monotonic() + GATHER_SECONDS
        self._take_turn(subscriber_id, lambda: None)

    def _take_subscriptions_turn(self, subscriber_id: str) -> None:
        with closing(connection):
            # Another subscription uses the connection while this one waits for its receiver.
            self._take_turn(subscriber_id, connection.close)

    def _take_turn(self, subscriber_id: str, before_wait: BeforeWait) -> None:
        worked, stopping = False, broker.worker_is_stopping
        try:
            worked = not stopping() and turns.take(subscriber_id, stopping=stopping, before_wait=before_wait)
        except Exception as error:
            _recover(error)
        finally:
            self._running.discard(subscriber_id)
            if worked:
                self._woken.set()


def _recover(error: Exception) -> None:
    if not isinstance(error, (Unavailable, *db.OUTAGES)):
        logger.error("Delivery was interrupted", exc_info=error)
    connection.close()
