"""What apps register so that holds, erasure and retention policies reach their data, without importing each other."""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from ledger.aggregates import Aggregate
from ledger.models import DataKey
from ledger.runtime.hooks import Hook, Registry

# Starts the owner of a key whose text is about a member, thread, post or attachment, and is nobody's own. Such an
# owner is no account, and means the same in every ledger.
DOSSIER_PREFIX = "system:privacy/"


Name = tuple[str, str]


class PolicySubject(NamedTuple):
    """Something that an operator may have erased after a number of days."""

    label: str
    aggregate_type: str
    # The ids, in order and after the given one, of those that ended before the time and still hold personal data.
    expired: Callable[[datetime, str], Iterable[str]]
    # For its preview, in words: what goes along with each one, and what stays.
    scope: str = ""


# Whether a hold keeps an aggregate. Inside a transaction, no hold is placed from then until it ends, so
# ask after taking every other lock.
hold_checks: Hook[Callable[[Aggregate], bool]] = Hook()

# The ids of those of the keys that a hold keeps, on their owner or on their aggregate. Ask as above.
key_hold_checks: Hook[Callable[[Sequence[DataKey]], set[str]]] = Hook()

# Those of the aggregates, by type and id, that an open case, an unresolved report or a pending appeal rests on.
dispute_checks: Hook[Callable[[Collection[Name]], set[Name]]] = Hook()

# What is deleted and still stored, and goes by itself once no hold or dispute keeps it.
pending_removals: Hook[Callable[[], Iterable[Name]]] = Hook()

# Called in the transaction that destroys keys, after the state is rebuilt. A step clears what its app derived
# from them, or starts a persistent job that does.
erasure_steps: Hook[Callable[[Sequence[DataKey]], None]] = Hook()

# Called in the transaction that marks a member as erased, with their id.
member_steps: Hook[Callable[[str], None]] = Hook()

# Whether anything derived from these destroyed keys is still there. An erasure is complete when all say no.
leftover_checks: Hook[Callable[[Sequence[DataKey]], bool]] = Hook()

# Called by a scrub with the keys that were destroyed since the last one, to clear what the storage still has.
scrub_steps: Hook[Callable[[QuerySet[DataKey]], None]] = Hook()

# Of the backups that were begun before a time: when the last that ModLedger keeps expires, and how many are elsewhere.
backups_before: Hook[Callable[[datetime], tuple[datetime | None, int]]] = Hook()

policy_subjects: Registry[PolicySubject] = Registry("policy subject")


def is_held(state: Aggregate) -> bool:
    return any(check(state) for check in hold_checks)


def held_keys(keys: Sequence[DataKey]) -> set[str]:
    return set().union(*(check(keys) for check in key_hold_checks))


def in_dispute(names: Collection[Name]) -> set[Name]:
    """Those that an open case, report or appeal rests on. Only an erasure that a person approved may destroy them."""
    return set().union(*(check(names) for check in dispute_checks))


def is_in_dispute(state: Aggregate) -> bool:
    return bool(in_dispute([(state.aggregate_type, state.id)]))
