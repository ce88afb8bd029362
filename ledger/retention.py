"""What apps register so that holds, erasure and retention policies reach their data, without importing each other."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from ledger.aggregates import Aggregate
from ledger.models import DataKey

# Starts the owner of a key whose text is about a member, thread, post or attachment, and is nobody's own. Such an
# owner is no account, and means the same in every ledger.
DOSSIER_PREFIX = "system:privacy/"


class PolicySubject(NamedTuple):
    """Something that an operator may have erased after a number of days."""

    label: str
    aggregate_type: str
    # The ids, in order and after the given one, of those that ended before the time and still hold personal data.
    expired: Callable[[datetime, str], Iterable[str]]


# Whether a hold in force covers an aggregate. Inside a transaction, no hold is placed from then until it ends, so
# ask after taking every other lock.
hold_checks: list[Callable[[Aggregate], bool]] = []

# The ids of those of the keys that a hold in force covers, on their owner or on their aggregate. Ask as above.
key_hold_checks: list[Callable[[Sequence[DataKey]], set[str]]] = []

# Called in the transaction that destroys keys, after the state is rebuilt. A step clears what its app derived
# from them, or starts a persistent job that does.
erasure_steps: list[Callable[[Sequence[DataKey]], None]] = []

# Called in the transaction that marks a member as erased, with their id.
member_steps: list[Callable[[str], None]] = []

# Whether anything derived from these destroyed keys is still there. An erasure is complete when all say no.
leftover_checks: list[Callable[[Sequence[DataKey]], bool]] = []

policy_subjects: dict[str, PolicySubject] = {}

# By aggregate type: whether anything names this id as its parent. It can then be held without events of its own.
has_parts: dict[str, Callable[[str], bool]] = {}


def is_held(state: Aggregate) -> bool:
    return any(check(state) for check in hold_checks)


def held_keys(keys: Sequence[DataKey]) -> set[str]:
    return set().union(*(check(keys) for check in key_hold_checks))
