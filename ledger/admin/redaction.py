"""What a reader sees of changes that they may not read: private content's, and those that an operator only repairs."""

from ledger import access, registry, visibility
from ledger.admin.diffs import Change, label_of
from ledger.store.heads import Head


def for_reader(reader: access.Principal, head: Head, *lists: list[Change]) -> None:
    """Take the values out of lists of one entity's changes."""
    if (model := registry.model_of(head.aggregate_type)) is None:
        return
    if not reader.has_perm(registry.read_permission(head.aggregate_type)):
        fields, why = model.confidential_columns(), "Differs. Your role may not read it."
    elif visibility.withholds(reader, head):
        fields, why = set(model.personal_fields), visibility.EXPLANATION
    else:
        return
    for changes in lists:
        # Named texts become one line, since their names are part of the text.
        withheld = dict.fromkeys(change.field for change in changes if change.field in fields)
        changes[:] = [
            *(Change(label_of(head.aggregate_type, name), None, None, None, withheld=why) for name in withheld),
            *(change for change in changes if change.field not in fields),
        ]
