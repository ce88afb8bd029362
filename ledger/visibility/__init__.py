"""Private content: what is marked so, and all that is part of it.

The platform reads it back. No role or permission lets staff read its text: only a case about it does.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from ledger import access, entities, reading, registry
from ledger.aggregates import A, Aggregate
from ledger.entities import Head, Name
from ledger.formats import limits
from ledger.formats.envelope import StoredEvent
from ledger.formats.ids import MAIN
from ledger.models import LookupEntry
from ledger.store import heads

PLACEHOLDER = "(private)"
EXPLANATION = "Private. It can be read only in a case about it."


def private_among(states: Mapping[Name, Aggregate]) -> set[Name]:
    known = entities.with_ancestors(states)
    marked = {name for name, state in known.items() if getattr(state, "private", False)}
    return {name for name in states if marked.intersection(entities.lineage(name, known))} if marked else set()


def is_private(state: Aggregate) -> bool:
    return bool(private_among({(state.aggregate_type, state.id): state}))


def public_among(states: Iterable[A]) -> list[A]:
    by_name = {(state.aggregate_type, state.id): state for state in states}
    private = private_among(by_name)
    return [state for name, state in by_name.items() if name not in private]


def public(rows: QuerySet[A]) -> QuerySet[A]:
    """For a list's query. It trusts the tables and looks only a few levels up: `public_among` has the last word."""
    condition = _private_rows(rows.model, ())
    return rows.exclude(condition) if condition else rows


def withholds(reader: access.Principal, head: Head) -> bool:
    """Whether this entity's personal fields are kept from the reader."""
    return _can_be_private(head.aggregate_type) and not access.is_platform(reader) and bool(_private_streams([head]))


def opened(
    reader: access.Principal | None, events: Sequence[StoredEvent], *, parse: bool = True
) -> list[reading.Event]:
    """As `reading.opened`, without private content's text. With no reader, it is for somebody outside."""
    private = set() if reader and access.is_platform(reader) else _private_streams_of(events)
    return [
        event.without(registry.models()[event.stored.aggregate_type].personal_fields)
        if event.stored.stream in private
        else event
        for event in reading.opened(events, parse=parse)
    ]


def withheld_fields(aggregate_type: str, state: Mapping[str, Any]) -> list[str]:
    return [name for name in registry.models()[aggregate_type].personal_fields if state.get(name) is not None]


def _private_streams_of(events: Sequence[StoredEvent]) -> set[bytes]:
    suspects = [event for event in events if _can_be_private(event.aggregate_type)]
    if suspects and (any(event.fork_id != MAIN for event in suspects) or _any_is_marked()):
        found = entities.heads_of({event.stream for event in suspects})
        heads.inherit(found)
        return _private_streams(found)
    return set()


def _private_streams(among: Sequence[Head]) -> set[bytes]:
    """In a fork, what is private on main is private too. Such a head may have no row of its own."""
    found: set[bytes] = set()
    for page in limits.in_pages(among, size=lambda head: head.largest):
        states = entities.at_heads(page)
        private = private_among(entities.find_all(_name(head) for head in page if head.fork_id != MAIN))
        # A fork's history has main's head too, under the same name.
        for fork_id in {head.fork_id for head in page}:
            own = [head for head in page if head.fork_id == fork_id and head.stream in states]
            private |= private_among({_name(head): states[head.stream] for head in own})
        found.update(head.stream for head in page if _name(head) in private)
    return found


def _any_is_marked() -> bool:
    """One read of an index saves a ledger with no private content from loading any state."""
    keys = [content.private.key(name) for name, content in registry.contents().items() if content.private]
    return LookupEntry.objects.filter(key__in=keys).exists()


def _can_be_private(aggregate_type: str) -> bool:
    model = registry.model_of(aggregate_type)
    return bool(model and model.content and (model.content.private or model.content.parents))


def _private_rows(model: type[Aggregate], below: tuple[type[Aggregate], ...]) -> Q:
    if not (content := model.content):
        return Q()
    condition = Q(private=True) if content.private else Q()
    for parent_type, field in content.parents.items() if model not in below else ():
        if (parent := registry.model_of(parent_type)) and (above := _private_rows(parent, (*below, model))):
            of_type = {content.parent_type: parent_type} if content.parent_type else {}
            condition |= Q(Exists(parent.objects.filter(above, id=OuterRef(field))), **of_type)
    return condition


def _name(head: Head) -> Name:
    return head.aggregate_type, head.aggregate_id
