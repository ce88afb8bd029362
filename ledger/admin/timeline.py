"""Events in plain words: who, what, when, and what changed."""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ledger import reading, registry
from ledger.access import Principal
from ledger.admin import diffs, redaction, references, time_zones
from ledger.admin.names import MEMBER, names_of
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
    # The entity's name, if it is a member whose name the reader may see.
    member: str | None = None
    # In a history: the time that gives this version back, and the caller's own word if that was another.
    when: str = ""
    claimed: datetime | None = None
    changes: list[diffs.Change] = field(default_factory=list)
    # What it would have changed, had a newer event not been recorded first.
    superseded: list[diffs.Change] = field(default_factory=list)
    erased: list[tuple[str, datetime]] = field(default_factory=list)


def described(events: Sequence[StoredEvent], reader: Principal) -> list[Entry]:
    """Who did what, for the events that the reader may see."""
    allowed = [event for event in events if reading.may_read(reader, event)]
    names = names_of((each for event in allowed for each in (event.actor_id, _sender(event), _member(event))), reader)
    return [
        Entry(
            event, names.get(event.actor_id or _sender(event) or "", "Someone"), says(event), names.get(_member(event))
        )
        for event in allowed
    ]


def with_changes(head: Head, first: int, last: int, reader: Principal) -> list[Entry]:
    """Some versions of an entity, the latest first, each with what it changed."""
    events = [event for page in event_store.history(head, first, last) for event in page]
    entries = {entry.event.event_id: entry for entry in described(events, reader)}
    state = projection.fold_to(head, first - 1) if registry.model_of(head.aggregate_type) else None
    moments: dict[str, datetime] = {}
    for event in reading.opened(events):
        before = deepcopy(state.state()) if state and state.version else {}
        fact = event.fact()
        if state:
            state.advance(fact)
        moments[event.stored.event_id] = fact.effective_at or fact.occurred_at
        if entry := entries.get(event.stored.event_id):
            after = deepcopy(state.state()) if state else {}
            # What the state does not keep, such as a reason, is shown from the payload.
            rest = {
                name: value
                for name, value in (event.payload or {}).items()
                if name not in after and value != head.aggregate_id
            }
            unerased = {name: value for name, value in after.items() if name not in event.erased}
            entry.changes = diffs.changes(head.aggregate_type, before, unerased)
            if event.kind:
                entry.superseded = [
                    diffs.change(label, None, value, name)
                    for name, whole in (event.payload or {}).items()
                    if state and name not in event.erased and _is_superseded(state, name, fact)
                    for label, _, value in diffs.spread(head.aggregate_type, name, None, whole)
                ]
                entry.changes += diffs.changes(head.aggregate_type, {}, rest)
            else:
                # The platform's own fields have no defaults, so a zero or a "no" says something.
                entry.changes += [diffs.change(name, None, value) for name, value in (event.payload or {}).items()]
            entry.erased = [(diffs.label_of(head.aggregate_type, name), when) for name, when in event.erased.items()]
    latest_first = list(entries.values())[::-1]
    _set_times(latest_first, moments, is_cut=last < head.version)
    changes = [entry.changes for entry in latest_first]
    redaction.for_reader(reader, head, *changes, *(entry.superseded for entry in latest_first))
    references.show_names(changes, head.aggregate_type, state.state() if state else {}, reader)
    return latest_first


def _set_times(entries: list[Entry], moments: dict[str, datetime], *, is_cut: bool) -> None:
    """Effective times, which time travel goes by. A fraction is shown where a second may have several versions."""
    seconds = Counter(moment.replace(microsecond=0) for moment in moments.values())
    for entry in entries:
        moment = moments[entry.event.event_id]
        is_shared = seconds[moment.replace(microsecond=0)] > 1 or (is_cut and entry is entries[0])
        entry.when = time_zones.exactly(moment, fraction=is_shared)
        if abs(entry.event.occurred_at - moment) >= timedelta(seconds=1):
            entry.claimed = entry.event.occurred_at


def _is_superseded(state: Aggregate, name: str, fact: Fact) -> bool:
    changed_at = getattr(state, f"{name}_changed_at", None)
    return changed_at is not None and changed_at > fact.effective_at


def _sender(event: StoredEvent) -> str | None:
    """Whom to name if the event has no actor: `recorded_by` for a workflow's event, and nobody for the platform's."""
    return event.recorded_by if registry.is_reserved(event.event_type, event.aggregate_type) else None


def _member(event: StoredEvent) -> str:
    return event.aggregate_id if event.aggregate_type == MEMBER else ""


def says(event: StoredEvent) -> str:
    kind = registry.kind_of(event.event_type, event.aggregate_type)
    return kind.says if kind else f"recorded {event.event_type}"
