"""What a deletion request would erase if it were approved now."""

from collections import Counter
from itertools import islice
from typing import NamedTuple

from ledger import registry
from privacy import coverage
from privacy.models import Export, Hold
from privacy.resources import Resource

PREVIEWED_KEYS = 5000


class Preview(NamedTuple):
    # Data keys by aggregate type. A person has one in each aggregate that holds their data.
    erased: dict[str, int]
    kept: dict[str, int]
    holds: list[Hold]
    exports: int
    # Whether there are more keys than were counted.
    more: bool
    scope: str


def preview(resource: Resource) -> Preview:
    erased, kept = Counter[str](), Counter[str]()
    holds = {hold.id: hold for hold in coverage.holds_on(resource)}
    owners = set()
    keys = coverage.survey(resource)
    for key, keeping in islice(keys, PREVIEWED_KEYS):
        (kept if keeping else erased)[key.aggregate_type] += 1
        holds |= {hold.id: hold for hold in keeping}
        if not keeping:
            owners.add(key.owner)
    exports = Export.objects.filter(resource_id__in=owners, status=Export.Status.COMPLETED).count()
    more = next(keys, None) is not None
    return Preview(dict(erased), dict(kept), list(holds.values()), exports, more, resource.scope)


def label_of(aggregate_type: str) -> str:
    if aggregate_type == "user":
        return "Profile"
    model = registry.model_of(aggregate_type)
    label = str(model._meta.verbose_name_plural) if model else f"{aggregate_type} records"
    return label[:1].upper() + label[1:]
