"""Celery, as the ledger uses it: a message is only a hint that a row in the database is due."""

import logging
from collections.abc import Callable
from time import monotonic
from typing import Any, TypeVar

from celery import Task, signals
from celery.worker import state
from django.db import close_old_connections, transaction

from ledger import db
from ledger.errors import Unavailable
from ledger.runtime import context
from ledger.runtime.conf import options
from ledger.runtime.hooks import Registry

T = TypeVar("T")
logger = logging.getLogger(__name__)

TURN_SECONDS = 1
# Beat's schedule, filled by `every`.
schedule: Registry[dict[str, Any]] = Registry("scheduled task")


class ContextTask(Task):
    """Carries `ledger.runtime.context` from whoever sends a task to the worker that runs it."""

    def apply_async(self, args: Any = None, kwargs: Any = None, *more: Any, **how: Any) -> Any:
        how["headers"] = {**(how.get("headers") or {}), "ledger_context": context.snapshot()}
        return super().apply_async(args, kwargs, *more, **how)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.request.called_directly:
            return self.run(*args, **kwargs)
        close_old_connections()
        db.forget_dropped_connection()
        sent = (self.request.headers or {}).get("ledger_context", {})
        try:
            with context.acting(**sent):
                return self.run(*args, **kwargs)
        except (Unavailable, *db.OUTAGES):
            logger.warning("%s found the database busy or away; it will be sent again.", self.name)
            return None


@signals.worker_init.connect
def bound_transactions(**kwargs: Any) -> None:
    """A worker that freezes loses its locks with its leases, whatever it was doing."""
    db.bound_every_transaction(options.lease_seconds)


def hint(task: Any, *args: Any) -> None:
    """Send a task once the current transaction commits. If the broker is away, beat sends what is due later."""
    sender = context.snapshot()

    def send() -> None:
        try:
            with context.acting(**sender):
                task.apply_async(args, retry=False)
        except Exception as error:
            logger.warning("The broker did not take %s (%s); it will be sent again.", task.name, type(error).__name__)

    transaction.on_commit(send)


def every(*, seconds: float) -> Callable[[T], T]:
    """Have beat send a named task regularly. A message that waited a whole period is dropped."""

    def register(task: T) -> T:
        name = task.name  # type: ignore[attr-defined]
        schedule.add(name, {"task": name, "schedule": seconds, "options": {"expires": seconds}})
        return task

    return register


def worker_is_stopping() -> bool:
    return state.should_stop is not None or state.should_terminate is not None


class Turn:
    """A long task's use of a worker's thread. It is over when the worker stops, or has long had no thread to spare."""

    def __init__(self) -> None:
        self.gave_way = False
        self._had_room_at = monotonic()

    def is_over(self) -> bool:
        if len(state.reserved_requests) <= len(state.active_requests):
            self._had_room_at = monotonic()
        self.gave_way |= monotonic() - self._had_room_at > TURN_SECONDS
        return self.gave_way or worker_is_stopping()
