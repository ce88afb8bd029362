"""`Idempotency-Key` for requests to workflows."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

from rest_framework.request import Request

from ledger import access
from ledger.acts import request_keys
from ledger.formats import canonical
from ledger.formats.ids import MAIN, checked_id
from ledger.recorder.drafts import key_hash

HEADER = "Idempotency-Key"


def key_of(request: Request) -> str | None:
    key = request.META.get("HTTP_IDEMPOTENCY_KEY")
    return None if key is None else checked_id(key, HEADER)


def once(
    request: Request,
    work: Callable[[], Any],
    *,
    public: Any,
    personal: Any = None,
    scope: str = MAIN,
    shared: bool = False,
) -> tuple[Any, bool]:
    """As `request_keys.once`, with the request's key.

    `public` and `personal` are what the caller supplied. A key is its caller's own, unless it is `shared`.
    """
    key = key_of(request)
    if key is None:
        return work(), False
    caller: Any = request.user
    # The platform's tokens share their keys, so that a request can be repeated after its token was replaced.
    owner = access.PLATFORM if shared or access.is_platform(caller) else caller.id
    # 0.1.0 stored keys with no owner.
    hashes = [key_hash(key, f"request {owner}", scope), key_hash(key, "request", scope)]
    digest = sha256(canonical.encode([request.method, request.path, public])).digest()
    return request_keys.once(hashes, work, public=digest, personal=personal)
