"""The catalog of aggregate types and event types. Apps fill it when they are imported."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar, get_type_hints

import msgspec
from django.utils.text import capfirst

from ledger import access
from ledger.payloads import Identifier, Payload, Personal
from ledger.runtime.hooks import Registry

if TYPE_CHECKING:
    from ledger.aggregates import Aggregate, Content
P = TypeVar("P", bound=type[Payload])
Fields = dict[str, Any]
Upcaster = Callable[[Fields], Fields]
Computed = Callable[[str, datetime], Any]


@dataclass
class AggregateType:
    name: str
    read_permission: str
    # None where the events are only a record, with no state.
    model: type[Aggregate] | None = None
    # For a type with no state but a page of its own: the name of that URL, which takes the id.
    page: str | None = None
    # State that depends on the clock or on other aggregates, by field name.
    computed: dict[str, Computed] = field(default_factory=dict)
    # Whether an id with no events of its own still has computed state to show.
    known_by_id: Callable[[str], bool] = lambda aggregate_id: False


@dataclass
class EventType:
    name: str
    aggregate_type: str
    payload: type[Payload]
    says: str
    version: int
    first: bool | None
    platform: bool
    read_permission: str | None
    shared_name: bool = False
    # Each takes the fields of the version that it is filed under, and gives the next version's.
    upcasters: dict[int, Upcaster] = field(default_factory=dict)

    def __post_init__(self) -> None:
        hints = get_type_hints(self.payload, include_extras=True)
        marks = [(name, mark) for name, hint in hints.items() for mark in getattr(hint, "__metadata__", ())]
        self.personal = {name: mark for name, mark in marks if isinstance(mark, Personal)}
        self.ids = {name: mark for name, mark in marks if isinstance(mark, Identifier)}
        self.field_names = frozenset(self.payload.__struct_fields__)
        self.required = [info.name for info in msgspec.structs.fields(self.payload) if info.required]
        self.decode = msgspec.json.Decoder(self.payload).decode


aggregate_types: Registry[AggregateType] = Registry("aggregate type")
event_types: Registry[EventType] = Registry("event type")
by_payload: dict[type[Payload], EventType] = {}
# For each family (the name up to its first dot): whether the platform may write any of it.
_open_families: dict[str, bool] = {}


def event(
    name: str,
    *,
    on: str,
    says: str,
    first: bool | None = False,
    platform: bool = False,
    version: int = 1,
    read_permission: str | None = None,
    shared_name: bool = False,
) -> Callable[[P], P]:
    """Register a payload class as an event type on an aggregate type.

    `says` follows the actor's name in a timeline. `first` is True if the event starts its aggregate, False if
    it needs one that exists, and None for either. A type is reserved for workflows unless `platform` is set.
    `read_permission` replaces the aggregate's for this type. With `shared_name`, the platform can still use the name
    on aggregate types of its own, as it may have done before this type existed.
    """

    def register(payload: P) -> P:
        kind = EventType(name, on, payload, says, version, first, platform, read_permission, shared_name)
        by_payload[payload] = event_types.add(name, kind)
        family = name.partition(".")[0]
        _open_families[family] = _open_families.get(family, False) or platform
        return payload

    return register


def aggregate(name: str, *, read_permission: str, model: type[Aggregate] | None = None, page: str | None = None) -> str:
    """Register an aggregate type. Models register themselves; call this for a type with no state."""
    aggregate_types.add(name, AggregateType(name, read_permission, model, page))
    return name


def kind_of(event_type: str, aggregate_type: str) -> EventType | None:
    """None for one of the platform's own."""
    kind = event_types.get(event_type)
    return None if kind and kind.shared_name and aggregate_type not in aggregate_types else kind


def is_reserved(event_type: str, aggregate_type: str) -> bool:
    if kind := kind_of(event_type, aggregate_type):
        return not kind.platform
    return not _open_families.get(event_type.partition(".")[0], True)


def model_of(aggregate_type: str) -> type[Aggregate] | None:
    registered = aggregate_types.get(aggregate_type)
    return registered.model if registered else None


def models_of(aggregate_types: Iterable[str]) -> set[type[Aggregate]]:
    return set(filter(None, map(model_of, set(aggregate_types))))


def models() -> dict[str, type[Aggregate]]:
    return {name: registered.model for name, registered in aggregate_types.items() if registered.model}


def contents() -> dict[str, Content]:
    """The aggregate types that describe themselves as content."""
    return {name: model.content for name, model in models().items() if model.content}


def parts_of(aggregate_type: str) -> list[type[Aggregate]]:
    """The models whose parent can be of this type."""
    return [models()[name] for name, content in contents().items() if aggregate_type in content.parents]


def noun(aggregate_type: str) -> str:
    model = model_of(aggregate_type)
    return str(model._meta.verbose_name) if model else aggregate_type


def plural(aggregate_type: str) -> str:
    """As a heading."""
    model = model_of(aggregate_type)
    return capfirst(str(model._meta.verbose_name_plural)) if model else f"{aggregate_type} records"


def read_permission(aggregate_type: str, event_type: str | None = None) -> str:
    """What a reader needs for an entity, or for one type of its events."""
    kind = event_types.get(event_type or "")
    if kind and kind.read_permission:
        return kind.read_permission
    registered = aggregate_types.get(aggregate_type)
    return registered.read_permission if registered else access.READ_PLATFORM_TYPES
