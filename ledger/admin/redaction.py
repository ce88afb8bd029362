"""What an operator sees of an entity that they may repair or compare, but not read."""

from ledger import access, registry
from ledger.admin.diffs import Change
from ledger.aggregates import Aggregate


def for_reader(reader: access.Principal, aggregate_type: str, changes: list[Change]) -> list[Change]:
    model = registry.model_of(aggregate_type)
    if model is None or reader.has_perm(registry.read_permission(aggregate_type)):
        return changes
    withheld = _withheld(model)
    return [
        Change(change.label, None, None, None, withheld=True) if change.field in withheld else change
        for change in changes
    ]


def _withheld(model: type[Aggregate]) -> set[str]:
    columns = {field.attname for field in model._meta.concrete_fields}
    if access.PRIVACY_OFFICER in model.readers and access.MODERATOR not in model.readers:
        # What is kept even from moderators: here a status or a date can give a hold away.
        return columns
    if model.content:
        return model.personal_columns()
    # A workflow's ids say who reported or sanctioned whom.
    return model.personal_columns() | {name for name in columns if name.endswith(("_id", "_by")) or name == "skipped"}
