"""A member's own requests about their data. The app that handles them registers here, for the app that shows them."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal, NamedTuple

from django.http import FileResponse

from ledger.runtime.hooks import Registry

EXPORT, ERASURE = "export", "erasure"


class DataRequest(NamedTuple):
    """As much as the member may know. A held erasure is only `open`."""

    id: str
    status: Literal["open", "completed", "rejected", "failed", "expired"]
    received_at: datetime
    # When an answer is due, or when the file expires.
    until: datetime | None


class Kind(NamedTuple):
    # These two take the member's id.
    ask: Callable[[str], object]
    latest: Callable[[str], DataRequest | None]
    # Takes the id of a completed request.
    download: Callable[[str], FileResponse] | None = None


kinds: Registry[Kind] = Registry("kind of data request")
