"""The only place where this app destroys keys: under locks, and after asking about holds."""

from collections.abc import Collection, Container, Sequence

from ledger import entities, erasure
from ledger.db import locks
from ledger.models import DataKey
from privacy.models import Hold
from privacy.scope import coverage
from privacy.scope.resources import Resource, guards_of


def lock(keys: Sequence[DataKey]) -> None:
    """Keep writers, replays and search batches away from the keys' members, threads and aggregates."""
    names = {coverage.name_of(key) for key in keys}
    guards = [locks.member(key.owner) for key in keys if key.owner]
    guards += [guard for state in entities.find_all(names).values() for guard in guards_of(state)]
    locks.exclusive(guards)
    entities.lock_names(names)


def destroy_unless_held(
    keys: Sequence[DataKey], *, cause: str, whole_aggregates: bool, confirmed: Container[str] = ()
) -> list[DataKey]:
    """Destroy those of the locked keys that no hold covers, and give them."""
    holds = coverage.holds_by_key(keys, whole_aggregates=whole_aggregates, confirmed=confirmed)
    destroyed = erasure.destroy_keys([key.key_id for key in keys if not holds[key.key_id]], cause=cause)
    touched = {Resource.of_aggregate(*coverage.name_of(key)) for key in destroyed}
    forget_reasons([resource for resource in touched if resource], cause=cause)
    return destroyed


def forget_reasons(resources: Collection[Resource], *, cause: str) -> None:
    """Destroy the reasons given about those of the locked resources that are erased. A standing hold keeps its own."""
    by_dossier = {resource.dossier: resource for resource in resources}
    filed = list(DataKey.objects.filter(owner__in=by_dossier, erased_at=None).defer("wrapped"))
    erased = {dossier for dossier in {key.owner for key in filed} if by_dossier[dossier].is_erased()}
    keys = [key for key in filed if key.owner in erased]
    if keys:
        states = entities.find_all(map(coverage.name_of, keys))
        standing = {name for name, state in states.items() if isinstance(state, Hold) and state.is_standing}
        erasure.destroy_keys([key.key_id for key in keys if coverage.name_of(key) not in standing], cause=cause)
