"""What an operator sees of an entity that they may repair or compare, but not read."""

from ledger import access, registry
from ledger.admin.diffs import Change


def for_reader(reader: access.Principal, aggregate_type: str, changes: list[Change]) -> list[Change]:
    model = registry.model_of(aggregate_type)
    if model is None or reader.has_perm(registry.read_permission(aggregate_type)):
        return changes
    withheld = model.confidential_columns()
    return [
        Change(change.label, None, None, None, withheld=True) if change.field in withheld else change
        for change in changes
    ]
