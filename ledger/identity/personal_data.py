from collections.abc import Sequence

from ledger import retention
from ledger.identity import accounts, events
from ledger.identity.models import StaffSecret
from ledger.models import DataKey


def drop_secrets_and_sessions(keys: Sequence[DataKey]) -> None:
    for staff_id in _staff_among(keys):
        StaffSecret.objects.filter(staff_id=staff_id).delete()
        accounts.end_sessions(staff_id)


def secrets_remain(keys: Sequence[DataKey]) -> bool:
    return StaffSecret.objects.filter(staff_id__in=_staff_among(keys)).exists()


def _staff_among(keys: Sequence[DataKey]) -> set[str]:
    return {key.owner for key in keys if key.aggregate_type == events.STAFF and key.owner == key.aggregate_id}


retention.erasure_steps.append(drop_secrets_and_sessions)
retention.leftover_checks.append(secrets_remain)
