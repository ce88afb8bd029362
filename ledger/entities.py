"""An aggregate's state, for services that decide on it and for readers who ask."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple, cast

from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from ledger import db, registry
from ledger.aggregates import A, Aggregate, Lookup
from ledger.db import locks, units
from ledger.errors import NotFound
from ledger.formats import limits
from ledger.formats.ids import MAIN, checked_id, stream_of
from ledger.state import projection, state_tables
from ledger.store import heads
from ledger.store.heads import Head

Name = tuple[str, str]


class Snapshot(NamedTuple):
    version: int
    state: dict[str, Any]


def stored_rows(among: Iterable[Head]) -> dict[bytes, Aggregate]:
    """The rows that the state tables hold for these aggregates, right or wrong."""
    streams: defaultdict[type[Aggregate], dict[str, bytes]] = defaultdict(dict)
    for head in among:
        if head.fork_id == MAIN and (model := registry.model_of(head.aggregate_type)):
            streams[model][head.aggregate_id] = head.stream
    return {
        by_id[state.id]: state
        for model, by_id in streams.items()
        for state in state_tables.table(model).load(by_id).values()
    }


def at_heads(among: Iterable[Head]) -> dict[bytes, Aggregate]:
    """The state of those that exist and have a model. A row that is missing or out of step is refolded."""
    existing = [head for head in among if head.version and registry.model_of(head.aggregate_type)]
    states = stored_rows(existing)
    stale = _stale(existing, states)
    return states | projection.fold(stale) if stale else states


def restore_rows(among: Iterable[Head]) -> None:
    """Store the rows that are missing or out of step, for a reader who is about to query the state tables."""
    existing = [head for head in among if head.version and registry.model_of(head.aggregate_type)]
    if stale := _stale(existing, stored_rows(existing)):
        state_tables.store(projection.fold(list(heads.lock([head.stream for head in stale]).values())).values())


def restore_where(lookup: Lookup[Any], values: Iterable[str | tuple[str, ...]]) -> None:
    """As `restore_rows`, for those that a lookup finds."""
    with transaction.atomic(savepoint=False):
        restore_rows(Head(*row) for row in db.rows(*heads.looking_up(_keys(lookup, values))))


def find(model: type[A], aggregate_id: str) -> A | None:
    name = (model.aggregate_type, aggregate_id)
    return cast("A | None", find_all([name]).get(name))


def get(model: type[A], aggregate_id: str, *, field: str | None = None) -> A:
    return found(find(model, aggregate_id), model, field)


def find_all(names: Iterable[Name]) -> dict[Name, Aggregate]:
    """Those that exist and have state, by type and id."""
    return _load(names, locking=False)


def where(lookup: Lookup[A], values: Iterable[str | tuple[str, ...]]) -> list[A]:
    """Those whose fields have any of these values, in the order of their ids. A rule asks this, and not the table."""
    if not (keys := _keys(lookup, values)):
        return []
    rows = state_tables.load_with_heads(heads.looking_up(keys), [lookup.model], locking=False, hot=len(keys) == 1)
    states = cast("Iterable[A]", in_step(rows).values())
    return sorted((state for state in states if keys.intersection(lookup.keys_of(state))), key=lambda state: state.id)


def in_step(rows: Collection[tuple[Head, Aggregate | None]]) -> dict[bytes, Aggregate]:
    """The state at each head: the row that came with it, or else a fresh look."""
    states = {head.stream: state for head, state in rows if state and state.version == head.version}
    return states | at_heads(head for head, _ in rows if head.stream not in states)


def ancestors(state: Aggregate) -> list[Aggregate]:
    """Its parent, that one's parent and so on, as far as the ledger has them."""
    name = (state.aggregate_type, state.id)
    known = with_ancestors({name: state})
    return [known[each] for each in lineage(name, known)[1:] if each in known]


def with_ancestors(states: Mapping[Name, Aggregate]) -> dict[Name, Aggregate]:
    """These and all that they are part of, in one query for each level."""
    known, level = dict(states), states
    while wanted := {parent for state in level.values() if (parent := state.parent()) and parent not in known}:
        known |= (level := find_all(wanted))
    return known


def lineage(name: Name, known: Mapping[Name, Aggregate]) -> list[Name]:
    """Its own name, and then its ancestors'. The platform names parents freely, so they may form a loop."""
    line = {name: None}
    while name in known and (parent := known[name].parent()) and parent not in line:
        line[name := parent] = None
    return list(line)


def lineages(states: Mapping[Name, Aggregate]) -> dict[Name, set[Name]]:
    known = with_ancestors(states)
    return {name: set(lineage(name, known)) for name in states}


def from_events(
    model: type[A], aggregate_id: str, *, version: int | None = None, until: datetime | None = None
) -> A | None:
    """The state now or just after a version, whatever its row says. `until` leaves out what took effect later."""
    head = heads.of(model.aggregate_type, aggregate_id)
    return cast("A", projection.fold_to(head, version or head.version, until=until)) if head.version else None


def at_versions(versions: Mapping[Name, int]) -> list[Aggregate]:
    by_stream = {stream_of(*name): version for name, version in versions.items()}
    return list(
        projection.fold([replace(head, version=by_stream[head.stream]) for head in heads_of(by_stream)]).values()
    )


def existing(aggregate_type: str, ids: Iterable[str]) -> set[str]:
    """Those of the ids that have events, with state or without."""
    return {head.aggregate_id for head in heads_of({stream_of(aggregate_type, each) for each in ids})}


def exists(aggregate_type: str, aggregate_id: str) -> bool:
    return bool(existing(aggregate_type, [aggregate_id]))


def head(aggregate_type: str, aggregate_id: str) -> Head:
    """Its latest version, which is 0 if it does not exist, and the size of its largest event."""
    return heads.of(aggregate_type, aggregate_id)


def heads_of(streams: Collection[bytes]) -> list[Head]:
    """Of those that exist."""
    return [head for head in heads.among(streams).values() if head.version]


def heads_after(stream: bytes, limit: int, aggregate_type: str) -> list[Head]:
    """A page of all aggregates of a type, in the order of their streams. It does not depend on the state table."""
    return heads.after(stream, limit, [aggregate_type])


def lock_names(names: Collection[Name], *, exclusively: bool = False) -> dict[Name, Aggregate]:
    """Lock aggregates until the transaction ends, and give the state of those that exist and have some.

    No erasure or sanction of their members and threads can come between this and a write. `exclusively` also waits
    for, and holds off, whatever else those members and threads are writing.
    """
    locks.require_transaction()
    unit = units.current()
    if exclusively or unit is None:
        (units.exclusive if exclusively else locks.shared)(_guards(names, find_all(names)))
    states = _load(names, locking=True)
    if unit:
        unit.guards.update(_guards(names, states))
    return states


def lock_all(wanted: Iterable[tuple[type[Aggregate], str]], *, exclusively: bool = False) -> list[Any]:
    """Lock aggregates until the transaction ends, and give each one's state, or None if it does not exist."""
    names = [(model.aggregate_type, checked_id(aggregate_id, "id")) for model, aggregate_id in wanted]
    return list(map(lock_names(names, exclusively=exclusively).get, names))


def lock_or_none(model: type[A], aggregate_id: str) -> A | None:
    return lock_all([(model, aggregate_id)])[0]


def lock(model: type[A], aggregate_id: str, *, field: str | None = None, exclusively: bool = False) -> A:
    possible = 0 < len(aggregate_id) <= limits.ID_CHARACTERS
    return found(lock_all([(model, aggregate_id)], exclusively=exclusively)[0] if possible else None, model, field)


def required(head: Head) -> Head:
    if not head.version:
        raise NotFound("The ledger has no such entity.")
    return head


def snapshot(head: Head, *, version: int | None = None, at: datetime | None = None) -> Snapshot:
    """An entity now, just after a version, or at a time."""
    if at is not None:
        version = projection.version_at(head, at)
    if version is not None and not 0 < version <= head.version:
        raise NotFound("The entity did not exist then." if at else f"The entity has versions 1 to {head.version}.")
    registered = registry.aggregate_types.get(head.aggregate_type)
    if registered is None or registered.model is None:
        return Snapshot(version or head.version, {})
    state = at_heads([head])[head.stream] if version is None else projection.fold_to(head, version, until=at)
    moment = at or (state.updated_at if version else timezone.now())
    if registered.computed and head.fork_id != MAIN:
        # Computed fields come from main's other aggregates.
        moment = min(moment, heads.left_main_at(head.fork_id))
    computed = {name: compute(head.aggregate_id, moment) for name, compute in registered.computed.items()}
    return Snapshot(state.version, state.state() | computed)


def _load(names: Iterable[Name], *, locking: bool) -> dict[Name, Aggregate]:
    """From the unit of work where it has them, and else heads and rows in one statement."""
    unit, by_stream = units.current(), {stream_of(*name): name for name in names}
    known = unit.locked if unit else {}
    states = {stream: known[stream][1] for stream in by_stream if stream in known}
    if wanted := {stream: name for stream, name in by_stream.items() if stream not in known}:
        source = heads.claiming(wanted.values()) if locking else heads.selecting(wanted)
        models = registry.models_of(name[0] for name in wanted.values())
        rows = state_tables.load_with_heads(source, models, locking=locking, hot=len(wanted) == 1)
        states |= in_step(rows)
        if locking:
            known.update((head.stream, (head, states.get(head.stream))) for head, _ in rows)
    return {by_stream[stream]: state.copy() if stream in known else state for stream, state in states.items() if state}


def _keys(lookup: Lookup[Any], values: Iterable[str | tuple[str, ...]]) -> set[bytes]:
    return {lookup.key(value) if isinstance(value, str) else lookup.key(*value) for value in values}


def _guards(names: Iterable[Name], states: dict[Name, Aggregate]) -> list[locks.Guard]:
    """A member or a thread that the ledger knows only by id has its guard too."""
    blank = (model(id=name[1]) for name in names if name not in states and (model := registry.model_of(name[0])))
    return [guard for state in (*states.values(), *blank) for guard in state.guards() if guard.id]


def _stale(among: Iterable[Head], states: dict[bytes, Aggregate]) -> list[Head]:
    return [head for head in among if head.stream not in states or states[head.stream].version != head.version]


def known_only_by_id(aggregate_type: str, aggregate_id: str, at: datetime | None) -> Snapshot | None:
    """Version 0 of an entity that has no events, but that other aggregates say something about."""
    registered = registry.aggregate_types.get(aggregate_type)
    if not (registered and registered.model and registered.known_by_id(aggregate_id)):
        return None
    computed = {name: compute(aggregate_id, at or timezone.now()) for name, compute in registered.computed.items()}
    return Snapshot(0, registered.model(id=aggregate_id).state() | computed)


def found(state: A | None, model: type[A], field: str | None = None) -> A:
    if state is None:
        raise NotFound(f"There is no such {model._meta.verbose_name}.", field=field)
    return state
