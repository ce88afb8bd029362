"""Readable names for actors' ids, for the admin."""

from collections.abc import Callable, Collection, Iterable

from ledger.access import Principal
from ledger.runtime.hooks import Hook

_SYSTEM = {
    "system:beat": "The schedule",
    "system:cli": "The command line",
    "system:import": "An import",
    "system:delivery": "ModLedger",
    "system:demo": "The demo",
    "system:login": "The login page",
    "system:python": "ModLedger",
    "system:privacy": "ModLedger",
    "system:scanner": "The file scanner",
    "system:storage": "The file storage",
    "system:upgrade": "An upgrade",
}

# Each takes ids and a reader, and gives the names that it knows and that the reader may see.
sources: Hook[Callable[[Collection[str], Principal], dict[str, str]]] = Hook()


def names_of(actor_ids: Iterable[str | None], reader: Principal) -> dict[str, str]:
    """A name for each id. It is the id itself where the name is unknown, erased, or not the reader's to see."""
    names = {actor_id: _SYSTEM.get(actor_id, actor_id) for actor_id in actor_ids if actor_id}
    for source in sources:
        names |= source(names, reader)
    return names
