"""People's names for their ids, and members' ids for a name, for the admin."""

from collections.abc import Callable, Collection, Iterable

from ledger import registry
from ledger.access import Principal
from ledger.runtime.hooks import Hook

MEMBER = "user"
# Fields that hold a member's id only when the field beside them says `user`.
TYPE_FIELDS = {"target_id": "target_type", "resource_id": "resource_type"}
MOST_NAMED = 50

_SYSTEM = {
    "system:beat": "The schedule",
    "system:cli": "The command line",
    "system:import": "An import",
    "system:delivery": "ModLedger",
    "system:demo": "The demo",
    "system:login": "The login page",
    "system:member_pages": "Members' pages",
    "system:python": "ModLedger",
    "system:privacy": "ModLedger",
    "system:scanner": "The file scanner",
    "system:storage": "The file storage",
    "system:upgrade": "An upgrade",
}

# Each takes ids and a reader, and gives the names that it knows and that the reader may see.
sources: Hook[Callable[[Collection[str], Principal], dict[str, str]]] = Hook()
# Each takes a name and a limit, and gives the ids of the members who have it, in any case.
finders: Hook[Callable[[str, int], list[str]]] = Hook()
# Each takes members' ids, and gives those of the accounts that were merged with them.
merged: Hook[Callable[[Collection[str]], set[str]]] = Hook()


def names_of(actor_ids: Iterable[str | None], reader: Principal) -> dict[str, str]:
    """A name for each id. It is the id itself where the name is unknown, erased, or not the reader's to see."""
    names = {actor_id: _SYSTEM.get(actor_id, actor_id) for actor_id in actor_ids if actor_id}
    for source in sources:
        names |= source(names, reader)
    return names


def may_read_members(reader: Principal) -> bool:
    return reader.has_perm(registry.read_permission(MEMBER))


def members_named(text: str, reader: Principal) -> list[str]:
    """The ids of up to `MOST_NAMED` members with this name, in any case and with or without an @.

    There are none for a reader who may not read members. The text may also be an id: that is the caller's to try.
    """
    name = text.strip().removeprefix("@")
    if not name or not may_read_members(reader):
        return []
    return [member_id for find in finders for member_id in find(name, MOST_NAMED)]


def with_merged(member_ids: Collection[str]) -> set[str]:
    return set(member_ids).union(*(find(member_ids) for find in merged))


def who_was_found(member_ids: list[str], reader: Principal) -> str:
    """For a search to say what `members_named` gave it."""
    names = names_of(member_ids, reader)
    listed = ", ".join(f"{names[member_id]} (id {member_id})" for member_id in member_ids)
    if len(member_ids) == 1:
        return f"Member found: {listed}."
    count = f"{len(member_ids)}{' or more' if len(member_ids) == MOST_NAMED else ''}"
    return f"{count} members have this name. Search by id for one of them: {listed}."
