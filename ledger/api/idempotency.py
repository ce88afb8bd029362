"""`Idempotency-Key` for requests to workflows. The key commits with the work."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

from django.db import transaction
from rest_framework.request import Request

from ledger import access
from ledger.db import locks
from ledger.errors import IdempotencyConflict
from ledger.formats import canonical
from ledger.formats.ids import MAIN, checked_id
from ledger.keys.vault import Vault
from ledger.models import RequestKey
from ledger.recorder.appender import noting_keys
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
    """Do the work unless the request's key was used. Gives its result, and whether this is a repeat.

    The result is stored, so it is JSON with no personal text: usually an id. `public` and `personal` are what
    the caller supplied. `personal` is compared for as long as the keys that it was recorded under survive.
    A key is its caller's own, unless it is `shared`.
    """
    key = key_of(request)
    if key is None:
        return work(), False
    caller: Any = request.user
    # The platform's tokens share their keys, so that a request can be repeated after its token was replaced.
    owner = access.PLATFORM if shared or getattr(caller, "role", None) == access.PLATFORM else caller.id
    hashed = key_hash(key, f"request {owner}", scope)
    # 0.1.0 stored keys with no owner.
    used = RequestKey.objects.filter(key_hash__in=[hashed, key_hash(key, "request", scope)])
    public_digest = sha256(canonical.encode([request.method, request.path, public])).digest()
    with transaction.atomic():
        locks.serialize(f"request {hashed.hex()}")
        if first := used.first():
            fingerprint = Vault().fingerprint(first.key_ids, canonical.encode(personal))
            if bytes(first.public_digest) != public_digest or fingerprint not in (None, bytes(first.personal_digest)):
                raise IdempotencyConflict(field=HEADER)
            return first.result, True
        with noting_keys() as key_ids:
            result = work()
        fingerprint = Vault().fingerprint(sorted(key_ids), canonical.encode(personal))
        RequestKey.objects.create(
            key_hash=hashed,
            public_digest=public_digest,
            personal_digest=fingerprint or b"",
            key_ids=sorted(key_ids),
            result=result,
        )
    return result, False
