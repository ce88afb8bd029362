"""What a deletion request would erase if it were approved now."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from ledger.identity import merges
from ledger.models import DataKey
from privacy.deletions import counts
from privacy.models import Deletion, Export, Hold
from privacy.scope import coverage

PREVIEWED_KEYS = 5000


class Preview(NamedTuple):
    # How many entities, by type: see `counts.of`.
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

    @property
    def rows(self) -> list[tuple[str, int, int]]:
        """Each label, with how many go and how many are kept."""
        names = self.erased | self.kept
        return sorted((counts.label_of(name), self.erased.get(name, 0), self.kept.get(name, 0)) for name in names)


def preview(deletion: Deletion, *, without: Hold | None = None) -> Preview:
    """`without` is a hold to treat as released."""
    resource, is_pending = deletion.resource, deletion.status == Deletion.Status.PENDING
    confirmed = coverage.confirmed_for(deletion.id)

    def keeps(hold: Hold) -> bool:
        return hold != without and (hold.status == "active" or not (is_pending or hold.id in confirmed))

    erased: list[DataKey] = []
    kept: list[DataKey] = []
    holds = {hold.id: hold for hold in coverage.holds_on(resource)}
    keys = coverage.survey(resource)
    for key, covering in islice(keys, PREVIEWED_KEYS):
        holds |= {hold.id: hold for hold in covering}
        (kept if any(map(keeps, covering)) else erased).append(key)
    return Preview(
        erased=counts.of(erased),
        kept=counts.of(kept),
        holds=[hold for hold in holds.values() if keeps(hold)],
        scheduled_holds=[hold for hold in holds.values() if not keeps(hold)],
        exports=exports_of(key.owner for key in erased),
        more=next(keys, None) is not None,
        scope=resource.scope,
        unencrypted_events=resource.unencrypted_events(),
    )


def exports_of(member_ids: Iterable[str]) -> int:
    """How many finished exports would go along with some of these members' data."""
    return Export.objects.filter(
        resource_id__in=merges.all_accounts(member_ids), status=Export.Status.COMPLETED
    ).count()
