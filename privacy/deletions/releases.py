"""What releasing a hold would set off."""

from collections.abc import Iterable
from typing import NamedTuple

from ledger import retention
from ledger.formats import limits
from privacy.deletions import deadlines, previews
from privacy.models import Deletion, Hold, Policy
from privacy.scope import coverage, fates
from privacy.services import policies


class Consequences(NamedTuple):
    # The approved requests that the hold stands in the way of, each as it would be without it.
    requests: list[tuple[Deletion, previews.Preview]]
    # What only this hold keeps from each active policy, and from removal after its deletion.
    by_policy: list[tuple[Policy, list[fates.Fate]]]
    removals: list[fates.Fate]


def of(hold: Hold) -> Consequences:
    def freed(found: Iterable[fates.Fate]) -> list[fates.Fate]:
        return [item for item in found if item.verdict == "held" and set(item.holds) == {hold}]

    approved = deadlines.open_requests().exclude(status=Deletion.Status.PENDING)
    waiting = (deletion for deletion in approved if hold in previews.preview(deletion).holds)
    active = Policy.objects.filter(status=Policy.Status.ACTIVE, id__in=list(retention.policy_subjects)).order_by("id")
    deleted = (name for source in retention.pending_removals for name in source())
    return Consequences(
        [(deletion, previews.preview(deletion, without=hold)) for deletion in waiting],
        [(policy, items) for policy in active if (items := freed(policies.survey(policy, policy.days)))],
        freed(item for page in limits.in_pages(deleted, most=coverage.PAGE_KEYS) for item in fates.of(page)),
    )
