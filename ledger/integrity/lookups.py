"""Filling the lookups that are new to this database, as after an upgrade."""

from ledger import entities, registry
from ledger.formats import limits
from ledger.models import LookupEntry
from ledger.state import state_tables
from ledger.store import heads


def fill_new() -> None:
    """Fill the lookups that lack a completion mark, which is an entry with no values and no stream."""
    marks = {lookup.key(): name for name, model in registry.models().items() for lookup in model.lookups}
    filled = {bytes(key) for key in LookupEntry.objects.filter(key__in=marks).values_list("key", flat=True)}
    if types := {marks[key] for key in marks.keys() - filled}:
        for page in limits.in_pages(heads.of_types(types), size=lambda head: head.largest, most=limits.PAGE_ROWS):
            state_tables.add_lookups(entities.at_heads(page).values())
        LookupEntry.objects.bulk_create([LookupEntry(key=key, stream=b"") for key in marks], ignore_conflicts=True)
