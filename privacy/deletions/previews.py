"""What a deletion request would erase if it were approved now."""

from collections import Counter
from itertools import islice
from typing import NamedTuple

from ledger import registry
from privacy.models import Deletion, Export, Hold
from privacy.scope import coverage

PREVIEWED_KEYS = 5000


class Preview(NamedTuple):
    # Data keys by aggregate type. A person has one in each aggregate that holds their data.
    erased: dict[str, int]
    kept: dict[str, int]
    holds: list[Hold]
    # Those that have yet to start, and that the erasure goes ahead of.
    scheduled_holds: list[Hold]
    exports: int
    # Whether there are more keys than were counted.
    more: bool
    scope: str
    # The member's acts that were stored with no subject, and stay readable.
    unencrypted_events: int


def preview(deletion: Deletion) -> Preview:
    resource, is_pending = deletion.resource, deletion.status == Deletion.Status.PENDING
    confirmed = coverage.confirmed_for(deletion.id)

    def keeps(hold: Hold) -> bool:
        return hold.status == "active" or not (is_pending or hold.id in confirmed)

    erased, kept = Counter[str](), Counter[str]()
    holds = {hold.id: hold for hold in coverage.holds_on(resource)}
    owners = set()
    keys = coverage.survey(resource)
    for key, covering in islice(keys, PREVIEWED_KEYS):
        holds |= {hold.id: hold for hold in covering}
        if any(map(keeps, covering)):
            kept[key.aggregate_type] += 1
        else:
            erased[key.aggregate_type] += 1
            owners.add(key.owner)
    return Preview(
        erased=dict(erased),
        kept=dict(kept),
        holds=[hold for hold in holds.values() if keeps(hold)],
        scheduled_holds=[hold for hold in holds.values() if not keeps(hold)],
        exports=Export.objects.filter(resource_id__in=owners, status=Export.Status.COMPLETED).count(),
        more=next(keys, None) is not None,
        scope=resource.scope,
        unencrypted_events=resource.unencrypted_events(),
    )


def label_of(aggregate_type: str) -> str:
    return "Profile" if aggregate_type == "user" else registry.plural(aggregate_type)
