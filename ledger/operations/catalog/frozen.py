"""Frozen payloads: for each type and version, bytes that every later release must still read.

A safe change, such as a new optional field, gets a further file for the same version, so that it is guarded too.
"""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

import msgspec

from ledger import registry, schema
from ledger.errors import Invalid, LedgerError
from ledger.formats import canonical
from ledger.operations.catalog import descriptions
from ledger.registry import EventType


class Fixture(msgspec.Struct):
    event_type: str
    aggregate_type: str
    version: int
    fields: dict[str, descriptions.Field]
    # The canonical bytes, before any encryption.
    payload: str

    def file_name(self) -> str:
        shape = sha256(canonical.encode(self.fields)).hexdigest()[:8]
        return f"{quote(self.event_type, safe='')}.v{self.version}.{shape}.json"


def freeze(folder: Path) -> list[Path]:
    """Add the fixtures that are missing, except for a type with an unsafe change. None is ever overwritten."""
    folder.mkdir(parents=True, exist_ok=True)
    fixtures, added = _read(folder), []
    unsafe = {fixture.event_type for fixture in fixtures if any(_faults(fixture))}
    for kind in _unfrozen(fixtures):
        if kind.name not in unsafe:
            fixture = _fixture_of(kind)
            added.append(folder / fixture.file_name())
            with added[-1].open("xb") as file:
                file.write(msgspec.json.format(msgspec.json.encode(fixture), indent=1) + b"\n")
    return added


def problems(folder: Path) -> list[str]:
    fixtures = _read(folder)
    found = {f"{one.event_type} version {one.version}: {fault}" for one in fixtures for fault in _faults(one)}
    found |= {f"{kind.name} version {kind.version}: it has no fixture as it is now." for kind in _unfrozen(fixtures)}
    frozen = {(fixture.event_type, fixture.version) for fixture in fixtures}
    found |= {
        f"{kind.name} version {version}: its fixture is gone. Restore it from version control."
        for kind in registry.event_types.values()
        for version in range(1, kind.version)
        if (kind.name, version) not in frozen
    }
    return sorted(found)


def _read(folder: Path) -> list[Fixture]:
    fixtures = []
    for path in sorted(folder.glob("*.json")):
        try:
            fixtures.append(msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Fixture))
        except ValueError:
            raise Invalid(f"{path} is not a frozen event.") from None
    return fixtures


def _unfrozen(fixtures: list[Fixture]) -> list[EventType]:
    frozen = [(fixture.event_type, fixture.version, fixture.fields) for fixture in fixtures]
    kinds = registry.event_types.values()
    return [kind for kind in kinds if (kind.name, kind.version, descriptions.fields_of(kind)) not in frozen]


def _fixture_of(kind: EventType) -> Fixture:
    try:
        sample = descriptions.sample_of(kind)
    except msgspec.ValidationError as error:
        raise Invalid(f"{kind.name} needs a sample, as msgspec.Meta(examples=[...]): {error}") from None
    return Fixture(kind.name, kind.aggregate_type, kind.version, descriptions.fields_of(kind), sample.decode())


def _faults(fixture: Fixture) -> Iterator[str]:
    kind = registry.event_types.get(fixture.event_type)
    if kind is None or kind.aggregate_type != fixture.aggregate_type:
        yield f"it is no longer registered on {fixture.aggregate_type}, so its stored events cannot be read."
        return
    if fixture.version == kind.version:
        for change in _unsafe_changes(fixture.fields, descriptions.fields_of(kind)):
            yield f"{change}, which needs a new version and an upcaster."
    fields = canonical.decode(fixture.payload)
    personal = [name for name, field in fixture.fields.items() if field.personal]
    # Fields that are under different keys can be erased one at a time.
    for erased in ([], personal, *([name] for name in personal)):
        try:
            schema.typed(kind, schema.upcast(kind, fixture.version, fields | dict.fromkeys(erased)))
        except (LedgerError, LookupError, TypeError, ValueError, AttributeError) as error:
            when = f" with {', '.join(erased)} erased" if erased else ""
            yield f"its frozen payload does not decode{when} ({type(error).__name__})."
            return


def _unsafe_changes(old: dict[str, descriptions.Field], new: dict[str, descriptions.Field]) -> Iterator[str]:
    for name in old.keys() - new.keys():
        yield f"{name} was removed or renamed"
    for name, field in new.items():
        before = old.get(name)
        if field.default is None and (before is None or before.default is not None):
            yield f"{name} is newly required"
        elif before and before.default not in (None, field.default):
            yield f"{name} has another default"
        if before and not _only_gained_choices(before.types, field.types):
            yield f"{name} has another type"
        if before and before.personal != field.personal:
            yield f"whose {name} is has changed"


def _only_gained_choices(old: list[str], new: list[str]) -> bool:
    if new == ["text"] and all(name.startswith('"') for name in old):
        return True
    return set(old) <= set(new) and all(name.startswith('"') for name in set(new) - set(old))
