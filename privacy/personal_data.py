"""Holds, for other apps to ask about, and exports, which go when anything in them is erased."""

from collections.abc import Sequence

from ledger import retention
from ledger.ids import SERVER_PREFIXES
from ledger.models import DataKey
from privacy import coverage
from privacy.services import exports


def withdraw_exports(keys: Sequence[DataKey]) -> None:
    exports.withdraw(member_ids={key.owner for key in keys if key.owner and not key.owner.startswith(SERVER_PREFIXES)})


retention.hold_checks.append(lambda state: bool(coverage.holds_on_aggregate(state)))
retention.erasure_steps.append(withdraw_exports)
retention.member_steps.append(lambda member_id: exports.withdraw(member_ids=[member_id]))
