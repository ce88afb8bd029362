"""Decrypting a readable bundle's event with the keys on its own line."""

from typing import Any, NamedTuple

from ledger.errors import Damaged, Invalid
from ledger.formats import canonical
from ledger.formats.envelope import StoredEvent
from ledger.keys import ciphertext
from ledger.keys.vault import Vault, key_id_of
from ledger.operations.bundles import lines


class Field(NamedTuple):
    key_id: str
    owner: str
    # None if it is erased.
    value: Any


class _CarriedKeys(Vault):
    def __init__(self, keys: dict[str, lines.Key]) -> None:
        super().__init__()
        self._carried = keys

    def key(self, key_id: str) -> bytes | None:
        return self._carried[key_id].secret


def ciphertexts(event: StoredEvent) -> dict[str, str]:
    """An event's ciphertexts by field name. Its metadata counts as one field."""
    found = canonical.decode(event.payload)[ciphertext.MARK] if ciphertext.is_encrypted(event) else {}
    return found if event.metadata is None else found | {ciphertext.METADATA: event.metadata.decode()}


def personal_fields(event: StoredEvent, keys: dict[str, lines.Key] | None) -> dict[str, Field]:
    keys = keys or {}
    vault = _CarriedKeys(keys)
    try:
        return {
            name: Field(key_id_of(text), keys[key_id_of(text)].owner, ciphertext.decrypt_value(text, name, vault))
            for name, text in ciphertexts(event).items()
        }
    except (Damaged, KeyError, TypeError, ValueError, RecursionError):
        raise Invalid("The bundle's keys do not open its personal fields.") from None
