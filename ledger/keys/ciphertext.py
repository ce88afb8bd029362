"""Where ciphertext sits in a stored event.

A payload with personal fields keeps them under "$personal", which sorts first. A payload that is all one
subject's is a single such field, named "payload". Metadata is one ciphertext.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

from ledger.formats import canonical
from ledger.formats.envelope import StoredEvent
from ledger.formats.ids import SERVER_PREFIXES
from ledger.keys.vault import Vault, key_id_of
from ledger.registry import Fields

MARK = "$personal"
PREFIX = b'{"$personal":{'
WHOLE_PAYLOAD = "payload"
METADATA = "metadata"
_KEY_ID = re.compile(rb'":"([0-9a-f]{16})\.')


Decode = Callable[[bytes], Any]


def is_encrypted(event: StoredEvent) -> bool:
    """Whether it has ciphertext. With no schema or subject, "$personal" is just one of the platform's own keys."""
    return (event.schema_version > 0 or event.subject_id is not None) and event.payload.startswith(PREFIX)


def lacks_subject(event: StoredEvent) -> bool:
    """Whether it is a member's act of the platform's own type, stored in the clear before subjects had a default.

    A bundle's event does not say which release first stored it, so it counts too.
    """
    return (
        event.schema_version == 0
        and event.subject_id is None
        and not (event.actor_id is None or event.actor_id.startswith(SERVER_PREFIXES))
        and (event.app_version == "0.1.0" or '"source_event_id":' in (event.origin or ""))
    )


def key_ids_in(payload: bytes) -> list[str]:
    """The keys named by a payload that starts with `PREFIX`."""
    return [key_id.decode() for key_id in _KEY_ID.findall(payload, 0, payload.find(b"}"))]


def key_ids(events: Iterable[StoredEvent]) -> set[str]:
    found: set[str] = set()
    for event in events:
        if is_encrypted(event):
            found.update(key_ids_in(event.payload))
        if event.metadata is not None:
            found.add(key_id_of(event.metadata.decode()))
    return found


def decrypt_fields(payload: bytes, vault: Vault, decode: Decode = canonical.decode) -> tuple[Fields, dict[str, str]]:
    """An encrypted payload's fields with None for the erased ones, and the erased fields' key ids."""
    fields = canonical.decode(payload)
    erased = {}
    for name, ciphertext in fields.pop(MARK).items():
        fields[name] = decrypt_value(ciphertext, name, vault, decode)
        if fields[name] is None:
            erased[name] = key_id_of(ciphertext)
    return fields, erased


def decrypt_value(ciphertext: str, field: str, vault: Vault, decode: Decode = canonical.decode) -> Any:
    """The decrypted value, or None if it is erased. A null is never encrypted."""
    plain = vault.decrypt(ciphertext, field)
    return None if plain is None else decode(plain)
