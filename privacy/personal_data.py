"""Holds, for other apps to ask about, and exports, which go when anything in them is erased."""

from collections.abc import Sequence

from ledger import erasure, retention
from ledger.aggregates import Aggregate
from ledger.ids import SERVER_PREFIXES
from ledger.models import DataKey
from privacy import coverage, export_files
from privacy.resources import Resource
from privacy.services import exports


def is_held(state: Aggregate) -> bool:
    """A hold that comes after the key is gone keeps nothing, such as a file that still awaits removal."""
    resource = Resource.of_aggregate(state.aggregate_type, state.id)
    return bool(coverage.holds_on_aggregate(state)) and not (resource and resource.is_erased())


def held_keys(keys: Sequence[DataKey]) -> set[str]:
    """The keys of an erased member went with that person. Any other went with its whole aggregate."""
    closed = set(filter(erasure.is_closed, {key.owner for key in keys}))
    found = coverage.holds_by_key([key for key in keys if key.owner in closed], whole_aggregates=False)
    found |= coverage.holds_by_key([key for key in keys if key.owner not in closed], whole_aggregates=True)
    return {key_id for key_id, holds in found.items() if holds}


def withdraw_exports(keys: Sequence[DataKey]) -> None:
    exports.withdraw(member_ids={key.owner for key in keys if key.owner and not key.owner.startswith(SERVER_PREFIXES)})


retention.hold_checks.append(is_held)
retention.key_hold_checks.append(held_keys)
retention.erasure_steps.append(withdraw_exports)
retention.scrub_steps.append(lambda keys: export_files.forget_deleted())
retention.member_steps.append(lambda member_id: exports.withdraw(member_ids=[member_id]))
