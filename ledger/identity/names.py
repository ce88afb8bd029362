"""Readable names for actors' ids, for the admin."""

from collections.abc import Iterable

from ledger.access import Principal
from ledger.aggregates import abridged
from ledger.identity.models import Member, Staff, Token

_SYSTEM = {
    "system:beat": "The schedule",
    "system:cli": "The command line",
    "system:import": "An import",
    "system:demo": "The demo",
    "system:login": "The login page",
    "system:python": "ModLedger",
    "system:privacy": "ModLedger",
    "system:scanner": "The file scanner",
    "system:storage": "The file storage",
}


def names_of(actor_ids: Iterable[str | None], reader: Principal) -> dict[str, str]:
    """A name for each id. It is the id itself where the name is unknown, erased, or not the reader's to see."""
    names = {actor_id: _SYSTEM.get(actor_id, actor_id) for actor_id in actor_ids if actor_id}
    if staff_ids := [name for name in names if name.startswith("staff:")]:
        names.update((staff.id, str(staff)) for staff in Staff.objects.filter(id__in=staff_ids))
    if token_ids := [name for name in names if name.startswith("token:")]:
        names.update((token.id, f"{token.name} (token)") for token in Token.objects.filter(id__in=token_ids))
    if reader.has_perm("identity.view_member"):
        names.update((member.id, str(member)) for member in abridged(Member.objects.filter(id__in=names)))
    return names
