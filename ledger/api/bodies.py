"""Requests' bodies, which the server takes only from callers who may send them, and only whole.

The server first runs a request without its body. Whatever refuses the caller answers at once. A request that gets as
far as needing the body raises `BodyNeeded`; the server then receives it with no thread waiting, and runs it again.
"""

from typing import Any, NoReturn

from django.http import HttpRequest

from ledger.errors import TooLarge
from ledger.formats import limits


class BodyNeeded(BaseException):
    """Not an `Exception`, so that no error handler answers in the server's place."""

    def __init__(self, most: int | None, *, is_streamed: bool = False) -> None:
        # How many bytes the view takes, and whether it reads them in flat memory.
        self.most, self.is_streamed = most, is_streamed


class NotReceived:
    """The `wsgi.input` of a request whose body has yet to be received."""

    def read(self, *size: int) -> NoReturn:
        raise BodyNeeded(limits.STRANGERS_BYTES)

    readline = read


def require(request: HttpRequest, most: int | None, too_large: str, *, is_streamed: bool = False) -> None:
    """Check the body's size and have it received. Call it before any view acts, so a cut-off request does nothing."""
    if most is not None and int(request.META.get("CONTENT_LENGTH") or 0) > most:
        raise TooLarge(too_large, field="file" if is_streamed else None)
    if isinstance(request.META.get("wsgi.input"), NotReceived):
        raise BodyNeeded(most, is_streamed=is_streamed)


def limited_by_the_view(view: Any) -> Any:
    """Marks a view that takes more than a stranger's limit with no login, and calls `require` itself."""
    view.limits_body = True
    return view


def is_small_and_here(request: HttpRequest) -> bool:
    is_small = int(request.META.get("CONTENT_LENGTH") or 0) <= limits.STRANGERS_BYTES
    return is_small and not isinstance(request.META.get("wsgi.input"), NotReceived)
