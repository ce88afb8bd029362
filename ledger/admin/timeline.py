"""Events in plain words: who, what, when, and what changed."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ledger import reading, registry
from ledger.access import Principal
from ledger.admin import diffs
from ledger.admin.names import names_of
from ledger.aggregates import Aggregate, Fact
from ledger.formats.envelope import StoredEvent
from ledger.state import projection
from ledger.store import event_store
from ledger.store.heads import Head


@dataclass
class Entry:
    event: StoredEvent
    who: str
    says: str
    changes: list[diffs.Change] = field(default_factory=list)
    # What it would have changed, had a newer event not been recorded first.
    superseded: list[diffs.Change] = field(default_factory=list)
    erased: list[tuple[str, datetime]] = field(default_factory=list)


def described(events: Sequence[StoredEvent], reader: Principal) -> list[Entry]:
    """Who did what, for the events that the reader may see."""
    allowed = [event for event in events if reading.may_read(reader, event)]
    names = names_of((actor for event in allowed for actor in (event.actor_id, _sender(event))), reader)
    return [
        Entry(event, names.get(event.actor_id or _sender(event) or "", "Someone"), _says(event)) for event in allowed
    ]


def with_changes(head: Head, first: int, last: int, reader: Principal) -> list[Entry]:
    """Some versions of an entity, the latest first, each with what it changed."""
    events = [event for page in event_store.history(head, first, last) for event in page]
    entries = {entry.event.event_id: entry for entry in described(events, reader)}
    state = projection.fold_to(head, first - 1) if registry.model_of(head.aggregate_type) else None
    for event in reading.opened(events):
        before = deepcopy(state.state()) if state and state.version else {}
        fact = event.fact()
        if state:
            state.advance(fact)
        if entry := entries.get(event.stored.event_id):
            after = deepcopy(state.state()) if state else {}
            # What the state does not keep, such as a reason, is shown from the payload.
            rest = {
                name: value
                for name, value in (event.payload or {}).items()
                if name not in after and value != head.aggregate_id
            }
            entry.changes = diffs.changes(head.aggregate_type, before, _without(after, event.erased))
            if event.kind:
                entry.superseded = [
                    diffs.change(diffs.label_of(head.aggregate_type, name), None, value)
                    for name, value in (event.payload or {}).items()
                    if state and name not in event.erased and _is_superseded(state, name, fact)
                ]
                entry.changes += diffs.changes(head.aggregate_type, {}, rest)
            else:
                # The platform's own fields have no defaults, so a zero or a "no" says something.
                entry.changes += [diffs.change(name, None, value) for name, value in (event.payload or {}).items()]
            entry.erased = [(diffs.label_of(head.aggregate_type, name), when) for name, when in event.erased.items()]
    return list(entries.values())[::-1]


def _is_superseded(state: Aggregate, name: str, fact: Fact) -> bool:
    changed_at = getattr(state, f"{name}_changed_at", None)
    return changed_at is not None and changed_at > fact.effective_at


def _without(state: dict[str, Any], erased: dict[str, datetime]) -> dict[str, Any]:
    return {name: value for name, value in state.items() if name not in erased}


def _sender(event: StoredEvent) -> str | None:
    """Whom to name if the event has no actor: `recorded_by` for a workflow's event, and nobody for the platform's."""
    return event.recorded_by if registry.is_reserved(event.event_type) else None


def _says(event: StoredEvent) -> str:
    kind = registry.event_types.get(event.event_type)
    return kind.says if kind else f"recorded {event.event_type}"
