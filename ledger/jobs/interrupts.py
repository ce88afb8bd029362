"""Ctrl-C and SIGTERM, which raise an exception at any point of the main thread."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

INTERRUPTS = (KeyboardInterrupt, SystemExit)
REPEAT_SECONDS = 0.05


@contextmanager
def unmasked() -> Iterator[None]:
    """An interrupt in the middle of a statement can make the rollback fail. Raise it, and not that error."""
    try:
        yield
    except Exception as error:
        if interrupt := _interrupt_behind(error):
            raise interrupt from None
        raise


@contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """By default it ends the process at once, which would leave jobs open and the embedded database running."""
    is_over = False

    def on_signal(number: int, _: Any) -> None:
        if not is_over:
            # Python drops an exception that is raised in a destructor, so the signal is repeated until it works.
            signal.setitimer(signal.ITIMER_REAL, REPEAT_SECONDS)
            if not _interrupt_behind(sys.exception()):
                sys.exit(128 + number)

    report = sys.unraisablehook
    sys.unraisablehook = lambda dropped: dropped.exc_type is SystemExit or report(dropped)
    signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGTERM))
    signal.signal(signal.SIGTERM, on_signal)
    # A terminal that closes counts as SIGTERM, except under `nohup`.
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    try:
        yield
    finally:
        is_over = True
        signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def put_off(*, for_good: bool = False) -> Iterator[None]:
    """Ctrl-C and SIGTERM take effect after the block. They never interrupt any thread but the main one."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    caught: list[int] = []
    handlers = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield
    finally:
        if not for_good:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            if caught:
                signal.raise_signal(caught[0])


def _interrupt_behind(error: BaseException | None) -> BaseException | None:
    while error is not None and not isinstance(error, INTERRUPTS):
        error = error.__context__
    return error
