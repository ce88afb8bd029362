from collections.abc import Collection

from django.db.models import Q

from ledger.access import Principal
from ledger.admin.names import finders, merged, sources
from ledger.aggregates import abridged
from ledger.erasure.statistics import looked_up
from ledger.identity import merges
from ledger.identity.models import Member, Staff, Token

merged.register(merges.all_accounts)


@sources.register
def names_of_people(actor_ids: Collection[str], reader: Principal) -> dict[str, str]:
    names: dict[str, str] = {}
    if staff_ids := [name for name in actor_ids if name.startswith("staff:")]:
        names.update((staff.id, str(staff)) for staff in Staff.objects.filter(id__in=staff_ids))
    if token_ids := [name for name in actor_ids if name.startswith("token:")]:
        names.update((token.id, f"{token.name} (token)") for token in Token.objects.filter(id__in=token_ids))
    if actor_ids and reader.has_perm("identity.view_member"):
        names.update((member.id, str(member)) for member in abridged(Member.objects.filter(id__in=actor_ids)))
    return names


@finders.register
def members_with_name(name: str, limit: int) -> list[str]:
    # Some platforms keep the @ as part of the name.
    named = Member.objects.filter(Q(username__iexact=name) | Q(username__iexact=f"@{name}"))
    # Sorted here: with ORDER BY and LIMIT, PostgreSQL may walk all members by age instead of using the name's index.
    return [member_id for _, member_id in sorted(looked_up(named.values_list("created_at", "id"), limit))]
