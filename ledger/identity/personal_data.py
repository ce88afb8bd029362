from collections.abc import Sequence

from ledger import entities, reading, retention
from ledger.identity import accounts, events
from ledger.identity.models import RoleBinding, Staff, StaffSecret
from ledger.models import DataKey
from ledger.recorder import WorkflowEvent, record


@retention.erasure_steps.register
def close_accounts(keys: Sequence[DataKey]) -> None:
    """An account whose name is erased loses its secrets, sessions and roles."""
    for staff_id in _staff_among(keys):
        StaffSecret.objects.filter(staff_id=staff_id).delete()
        accounts.end_sessions(staff_id)
        # An imported erasure brings these events with it.
        if not any(isinstance(event.data, events.StaffErased) for event in reading.history(events.STAFF, staff_id)):
            unbound = [
                WorkflowEvent(RoleBinding.id_for(staff_id, role), events.RoleUnbound(staff_id, role))
                for role in entities.get(Staff, staff_id).roles
            ]
            record(WorkflowEvent(staff_id, events.StaffErased()), *unbound)


@retention.leftover_checks.register
def secrets_remain(keys: Sequence[DataKey]) -> bool:
    return StaffSecret.objects.filter(staff_id__in=_staff_among(keys)).exists()


def _staff_among(keys: Sequence[DataKey]) -> set[str]:
    return {key.owner for key in keys if key.aggregate_type == events.STAFF and key.owner == key.aggregate_id}
