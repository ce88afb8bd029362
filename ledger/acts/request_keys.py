"""Doing an act once, however often its request or form is sent. The key commits with the work."""

from collections.abc import Callable, Sequence
from typing import Any

from ledger.db import locks, units
from ledger.errors import IdempotencyConflict
from ledger.formats import canonical
from ledger.keys.vault import Vault
from ledger.models import RequestKey


@units.unit_of_work
def once(
    key_hashes: Sequence[bytes], work: Callable[[], Any], *, public: bytes = b"", personal: Any = None
) -> tuple[Any, bool]:
    """Do the work unless one of the keys was used, and use the first. Gives the result, and whether this is a repeat.

    The result is stored, so it is JSON with no personal text; None leaves the key unused. A repeat must have the same
    `public` digest, and the same `personal` values for as long as the data keys that they went under survive.
    """
    locks.serialize(f"request {key_hashes[0].hex()}")
    if first := RequestKey.objects.filter(key_hash__in=key_hashes).first():
        fingerprint = Vault().fingerprint(first.key_ids, canonical.encode(personal))
        if bytes(first.public_digest) != public or fingerprint not in (None, bytes(first.personal_digest)):
            raise IdempotencyConflict(field="Idempotency-Key")
        return first.result, True
    if (result := work()) is not None:
        key_ids = sorted({key_id for unit in units.enclosing() for key_id in unit.key_ids}) if personal else []
        RequestKey.objects.create(
            key_hash=key_hashes[0],
            public_digest=public,
            personal_digest=Vault().fingerprint(key_ids, canonical.encode(personal)) or b"",
            key_ids=key_ids,
            result=result,
        )
    return result, False
