from collections.abc import Collection

from ledger.access import Principal
from ledger.admin.names import sources
from ledger.aggregates import abridged
from ledger.identity.models import Member, Staff, Token


@sources.register
def names_of_people(actor_ids: Collection[str], reader: Principal) -> dict[str, str]:
    names: dict[str, str] = {}
    if staff_ids := [name for name in actor_ids if name.startswith("staff:")]:
        names.update((staff.id, str(staff)) for staff in Staff.objects.filter(id__in=staff_ids))
    if token_ids := [name for name in actor_ids if name.startswith("token:")]:
        names.update((token.id, f"{token.name} (token)") for token in Token.objects.filter(id__in=token_ids))
    if reader.has_perm("identity.view_member"):
        names.update((member.id, str(member)) for member in abridged(Member.objects.filter(id__in=actor_ids)))
    return names
