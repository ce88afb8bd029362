"""Keeping `up`'s child processes running, and stopping them all in bounded time."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from config import embedded

GRACE_SECONDS = 8
RESTART_SECONDS = 1
# Lists the data folders whose embedded database `up` uses.
_SUPERVISED = "MODLEDGER_SUPERVISED"


class Child:
    def __init__(self, *arguments: str, pass_fds: Sequence[int] = ()) -> None:
        self.name = arguments[0]
        self._arguments, self._fds = arguments, pass_fds
        self._start()

    def revive(self) -> None:
        if self.process.poll() is not None and time.monotonic() - self._started > RESTART_SECONDS:
            print(
                f"The {self.name} process ended with status {self.process.returncode}; starting it again.",
                file=sys.stderr,
            )
            self.reap()
            self._start()

    def reap(self) -> None:
        self.process.kill()
        self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()

    def _start(self) -> None:
        self._started = time.monotonic()
        search_path = os.pathsep.join(filter(None, [str(Path(__file__).parent.parent), os.environ.get("PYTHONPATH")]))
        # In its own session, Ctrl-C reaches it only through `up`. -P ignores any `config` in the working folder.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "config", *self._arguments],
            stdin=subprocess.PIPE,
            env=os.environ | {_SUPERVISED: json.dumps(list(map(str, embedded.joined()))), "PYTHONPATH": search_path},
            pass_fds=self._fds,
            start_new_session=True,
        )


def stop_all(children: Sequence[Child]) -> None:
    for child in children:
        child.process.terminate()
    deadline = time.monotonic() + GRACE_SECONDS
    for child in children:
        with suppress(subprocess.TimeoutExpired):
            child.process.wait(max(0, deadline - time.monotonic()))
        child.reap()


def end_with_parent() -> None:
    """In a child of `up`: stop when `up` is gone, even if it was killed."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        exit_now(1)

    if homes := os.environ.pop(_SUPERVISED, None):
        # If `up` is killed before any child has connected, one of them must still stop the database.
        for home in json.loads(homes):
            embedded.join(Path(home))
        threading.Thread(target=watch, daemon=True).start()


def exit_now(status: int) -> NoReturn:
    """Without waiting for the threads that are still at work."""
    try:
        embedded.release_for_good()
    finally:
        os._exit(status)
