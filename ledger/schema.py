"""Typed payloads on the way in, and the one seam where stored ones are upcast on the way out."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

import msgspec

from ledger import registry
from ledger.errors import Damaged, FutureVersion, Invalid, Misconfigured
from ledger.formats import canonical
from ledger.formats.ids import checked_id, checked_member_id, printable
from ledger.payloads import Payload
from ledger.registry import EventType, Fields, Upcaster


def validated(kind: EventType, fields: Fields, *, from_platform: bool) -> tuple[Payload, Fields]:
    """A new event's payload, typed and as the fields to store."""
    if not kind.field_names.issuperset(fields):
        raise unknown_field(fields, kind.field_names, prefix="payload.")
    for name in kind.required:
        if name not in fields or (fields[name] is None and name in kind.personal):
            raise Invalid("Is required.", field=f"payload.{name}")
    fields = dict(fields)
    for name, mark in kind.ids.items():
        if fields.get(name) is not None:
            check = checked_member_id if mark.of_member and from_platform else checked_id
            fields[name] = check(fields[name], f"payload.{name}")
    try:
        data = kind.decode(canonical.checked(fields, "payload", allow_nul=False))
    except msgspec.ValidationError as error:
        message, _, path = str(error).partition(" - at `$")
        # The decoder quotes a wrong choice, which could be anybody's text.
        message = re.sub(r"^Invalid enum value .*", "Is not one of the allowed values", message, flags=re.DOTALL)
        raise Invalid(f"{message}.", field=f"payload{path.rstrip('`')}") from None
    return data, msgspec.to_builtins(data)


def unknown_field(given: Fields, known: frozenset[str], *, prefix: str = "") -> Invalid:
    name = printable(next(name for name in given if name not in known))
    close = get_close_matches(name, known, n=1)
    return Invalid(
        f"Is not a known field. Did you mean {close[0]}?" if close else "Is not a known field.", field=prefix + name
    )


def upcaster(payload: type[Payload], *, from_version: int) -> Callable[[Upcaster], Upcaster]:
    """Register the step from one version's fields to the next one's. It is pure, and erased fields reach it as None."""

    def register(step: Upcaster) -> Upcaster:
        kind = registry.by_payload[payload]
        if from_version in kind.upcasters:
            raise Misconfigured(f"{kind.name} has two upcasters from version {from_version}.")
        kind.upcasters[from_version] = step
        return step

    return register


def upcast(kind: EventType, version: int, fields: Fields) -> Fields:
    """Fields of any version as the current one has them. Version 0 is taken as it is."""
    if version > kind.version:
        raise FutureVersion(
            f"{kind.name} has schema version {version}, and this release knows up to {kind.version}.",
            field="schema_version",
        )
    for step in range(version or kind.version, kind.version):
        if step not in kind.upcasters:
            raise Misconfigured(f"{kind.name} has no upcaster from version {step}.")
        fields = kind.upcasters[step](dict(fields))
    return fields


def upcast_erased(kind: EventType, stored: Fields, current: Fields, erased: dict[str, str]) -> dict[str, str]:
    """The erased fields' key ids under the current version's names. `current` is `stored`, upcast."""
    kept = {name: key_id for name, key_id in erased.items() if name in kind.field_names}
    if len(kept) == len(erased):
        return erased
    key_id = next(key_id for name, key_id in erased.items() if name not in kept)
    return kept | {name: key_id for name in kind.personal if name not in stored and current.get(name, "") is None}


def typed(kind: EventType, fields: Fields) -> Any:
    """Stored, upcast fields as their payload class. Unknown fields are passed over."""
    try:
        return msgspec.convert(fields, kind.payload)
    except msgspec.ValidationError:
        raise Damaged(f"A stored {kind.name} event does not fit its schema.") from None
