"""A page that shows a very large event takes a hundred times its size to render, so such pages take turns."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock

from ledger.errors import Unavailable

LARGE_BYTES = 64 * 1024
WAIT_SECONDS = 5

_turn = Lock()
# Whether the page that is being made has the turn. None outside a page.
_has_turn: ContextVar[bool | None] = ContextVar("has_large_pages_turn", default=None)


@contextmanager
def making_page() -> Iterator[None]:
    token = _has_turn.set(False)
    try:
        yield
    finally:
        if _has_turn.get():
            _turn.release()
        _has_turn.reset(token)


def take_turn_for(event_bytes: int) -> None:
    """If the entity's largest event is large, wait for the lock, and hold it until the page is rendered."""
    if event_bytes > LARGE_BYTES and _has_turn.get() is False:
        if not _turn.acquire(timeout=WAIT_SECONDS):
            raise Unavailable("Other very large pages are being made. Try again.")
        _has_turn.set(True)
