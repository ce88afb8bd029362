"""A few database connections for many threads, which spend most of their time waiting for receivers."""

from collections.abc import Iterator
from contextlib import contextmanager
from queue import LifoQueue
from threading import local
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections

from ledger import db


class Lender:
    def __init__(self, size: int) -> None:
        # The one given back last goes out first, so the others are opened only when they are needed.
        self._idle: LifoQueue[Any] = LifoQueue()
        self._thread = local()
        for _ in range(size):
            wrapper = connections.create_connection(DEFAULT_DB_ALIAS)
            wrapper.inc_thread_sharing()
            self._idle.put(wrapper)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """For a thread with no connection of its own."""
        self._borrow()
        try:
            yield
        finally:
            self._idle.put(self._thread.wrapper)

    @contextmanager
    def given_back(self) -> Iterator[None]:
        """Inside `borrowed` and outside any transaction, for a block that runs no query."""
        self._idle.put(self._thread.wrapper)
        try:
            yield
        finally:
            self._borrow()

    def _borrow(self) -> None:
        wrapper = self._idle.get()
        if wrapper is not getattr(self._thread, "wrapper", None):
            connections[DEFAULT_DB_ALIAS] = self._thread.wrapper = wrapper
        db.forget_dropped_connection()
