"""What Ctrl-C and SIGTERM do to `up`. SIGHUP arrives here as SIGTERM."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any

from django.apps import apps
from django.db.models.signals import post_migrate, pre_migrate

MIGRATING = b"Stopping once the migrations are applied.\n"


class Interrupts:
    """A signal only sets `stop`, except in `at_once`."""

    def __init__(self) -> None:
        self.stop = Event()
        self._pid = os.getpid()
        self._is_interruptible = self._is_migrating = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """For long work that the next start takes up again. A signal raises KeyboardInterrupt in it.

        It waits for `migrate`, whose last steps would not be run again once no migration is pending.
        """
        last = [app for app in apps.get_app_configs() if app.models_module][-1]
        pre_migrate.connect(self._hold)
        post_migrate.connect(self._release, sender=last)
        try:
            self._is_interruptible = True
            self._release()
            yield
        finally:
            self._is_interruptible = False
            pre_migrate.disconnect(self._hold)
            post_migrate.disconnect(self._release, sender=last)

    def _hold(self, **kwargs: Any) -> None:
        self._is_migrating = True

    def _release(self, **kwargs: Any) -> None:
        self._is_migrating = False
        if self.stop.is_set():
            raise KeyboardInterrupt

    def _on_signal(self, *args: Any) -> None:
        self.stop.set()
        if self._is_migrating:
            # `print` is not safe in a signal handler.
            os.write(2, MIGRATING)
        # A job's forked helpers inherit this handler, and their parent ends them.
        elif self._is_interruptible and os.getpid() == self._pid:
            raise KeyboardInterrupt
