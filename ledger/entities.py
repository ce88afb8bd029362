"""An aggregate's state, for services that decide on it and for readers who ask."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple, cast

from django.utils import timezone

from ledger import db, folding, heads, registry, state_rows
from ledger.aggregates import A, Aggregate
from ledger.errors import Misconfigured, NotFound
from ledger.heads import Head
from ledger.ids import MAIN, checked_id, stream_of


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
        for state in state_rows.table(model).load(by_id).values()
    }


def at_heads(among: Iterable[Head]) -> dict[bytes, Aggregate]:
    """The state of those that exist and have a model. A row that is missing or out of step is refolded."""
    existing = [head for head in among if head.version and registry.model_of(head.aggregate_type)]
    states = stored_rows(existing)
    stale = _stale(existing, states)
    return states | folding.fold(stale) if stale else states


def restore_rows(among: Iterable[Head]) -> None:
    """Store the rows that are missing or out of step, for a reader who is about to query the state tables."""
    existing = [head for head in among if head.version and registry.model_of(head.aggregate_type)]
    if stale := _stale(existing, stored_rows(existing)):
        state_rows.store(folding.fold(list(heads.lock([head.stream for head in stale]).values())).values())


def find(model: type[A], aggregate_id: str) -> A | None:
    head = heads.of(model.aggregate_type, aggregate_id)
    return cast("A | None", at_heads([head]).get(head.stream))


def get(model: type[A], aggregate_id: str, *, field: str | None = None) -> A:
    return _found(find(model, aggregate_id), model, field)


def lock_all(wanted: Iterable[tuple[type[Aggregate], str]]) -> list[Any]:
    """Lock aggregates until the transaction ends, and give each one's state, or None if it does not exist."""
    if not db.in_transaction():
        raise Misconfigured("A lock lasts for a transaction: take it inside transaction.atomic().")
    names = [(model.aggregate_type, checked_id(aggregate_id, "id")) for model, aggregate_id in wanted]
    states = at_heads(heads.claim(names).values())
    return [states.get(stream_of(*name)) for name in names]


def lock_or_none(model: type[A], aggregate_id: str) -> A | None:
    return lock_all([(model, aggregate_id)])[0]


def lock(model: type[A], aggregate_id: str, *, field: str | None = None) -> A:
    return _found(lock_or_none(model, aggregate_id), model, field)


def head_of(aggregate_type: str, aggregate_id: str, fork_id: str = MAIN) -> Head:
    """The head of an aggregate that must exist."""
    return existing(heads.of(aggregate_type, aggregate_id, fork_id))


def existing(head: Head) -> Head:
    if not head.version:
        raise NotFound("The ledger has no such entity.")
    return head


def snapshot(head: Head, *, version: int | None = None, at: datetime | None = None) -> Snapshot:
    """An entity now, just after a version, or at a time."""
    if at is not None:
        version = folding.version_at(head, at)
    if version is not None and not 0 < version <= head.version:
        raise NotFound("The entity did not exist then." if at else f"The entity has versions 1 to {head.version}.")
    registered = registry.aggregate_types.get(head.aggregate_type)
    if registered is None or registered.model is None:
        return Snapshot(version or head.version, {})
    state = at_heads([head])[head.stream] if version is None else folding.fold_to(head, version, until=at)
    moment = at or (state.updated_at if version else timezone.now())
    if registered.computed and head.fork_id != MAIN:
        # Computed fields come from main's other aggregates.
        moment = min(moment, heads.left_main_at(head.fork_id))
    computed = {name: compute(head.aggregate_id, moment) for name, compute in registered.computed.items()}
    return Snapshot(state.version, state.state() | computed)


def _stale(among: Iterable[Head], states: dict[bytes, Aggregate]) -> list[Head]:
    return [head for head in among if head.stream not in states or states[head.stream].version != head.version]


def known_only_by_id(aggregate_type: str, aggregate_id: str, at: datetime | None) -> Snapshot | None:
    """Version 0 of an entity that has no events, but that other aggregates say something about."""
    registered = registry.aggregate_types.get(aggregate_type)
    if not (registered and registered.model and registered.known_by_id(aggregate_id)):
        return None
    computed = {name: compute(aggregate_id, at or timezone.now()) for name, compute in registered.computed.items()}
    return Snapshot(0, registered.model(id=aggregate_id).state() | computed)


def _found(state: A | None, model: type[A], field: str | None) -> A:
    if state is None:
        raise NotFound(f"There is no such {model._meta.verbose_name}.", field=field)
    return state
