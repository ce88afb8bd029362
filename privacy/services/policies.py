from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from ledger import entities, retention
from ledger.errors import Invalid, InvalidTransition, NotFound
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.models import DataKey
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from privacy import events
from privacy.deletions import previews
from privacy.models import Policy
from privacy.scope import coverage, fates
from privacy.services.recording import unattended

RETENTION_JOB = "retention_policy"
LONGEST_DAYS = 36_500
PREVIEWED = 1000


class Preview(NamedTuple):
    # What has outlived the policy, and what keeps each, if anything.
    items: list[fates.Fate]
    # Whether there are more than were counted.
    more: bool

    def having(self, verdict: str) -> list[fates.Fate]:
        return [item for item in self.items if item.verdict == verdict]

    @property
    def exports(self) -> int:
        return previews.exports_of(owner for item in self.having("due") for owner in item.owners)


@unit_of_work
def draft(*, subject: str, days: int) -> Policy:
    """Create or change a policy. The days apply once they are activated, and an active policy goes on until then."""
    if subject not in retention.policy_subjects:
        raise Invalid(f"Must be one of: {', '.join(sorted(retention.policy_subjects))}.", field="subject")
    if not 0 <= days <= LONGEST_DAYS:
        raise Invalid(f"Must be a whole number from 0 to {LONGEST_DAYS}.", field="days")
    policy = entities.lock_or_none(Policy, subject)
    is_active = policy is not None and policy.status == Policy.Status.ACTIVE
    return record_steps(WorkflowEvent(subject, events.PolicyDrafted(days, stays_active=is_active)))


@unit_of_work
def activate(*, subject: str, days: int | None = None) -> Policy:
    """Activate a policy and start erasing. Refuses if `days`, the number that the caller previewed, has changed."""
    policy = entities.lock(Policy, subject)
    if not policy.awaits_activation:
        raise InvalidTransition("The policy is already active.")
    if days not in (None, policy.previewed_days):
        raise InvalidTransition(f"The policy says {policy.previewed_days} days, not {days}. Look at its preview again.")
    subject_of(policy)
    jobs.start(RETENTION_JOB, subject=subject)
    return record_steps(WorkflowEvent(subject, events.PolicyActivated()))


@unit_of_work
def stop(*, subject: str) -> Policy:
    if entities.lock(Policy, subject).status != Policy.Status.ACTIVE:
        raise InvalidTransition("The policy is not active.")
    return record_steps(WorkflowEvent(subject, events.PolicyStopped()))


def carry_on(*, subject: str) -> None:
    """Start a job if anything can go."""
    running = Job.objects.filter(status__in=Job.OPEN, kind=RETENTION_JOB, params__subject=subject)
    policy = entities.get(Policy, subject)
    if not running.exists() and any(item.verdict == "due" for item in survey(policy, policy.days)):
        with unattended(subject):
            jobs.start(RETENTION_JOB, subject=subject)


def preview(policy: Policy, *, sees_holds: bool) -> Preview:
    """What activating it would erase now. Without `sees_holds`, what is held is left out, as if it were too young."""
    visible = (item for item in survey(policy, policy.previewed_days) if sees_holds or item.verdict != "held")
    found = list(islice(visible, PREVIEWED + 1))
    return Preview(found[:PREVIEWED], len(found) > PREVIEWED)


def subject_of(policy: Policy) -> retention.PolicySubject:
    if policy.id not in retention.policy_subjects:
        raise NotFound(f"No installed app offers the subject {policy.id}.")
    return retention.policy_subjects[policy.id]


def expired(policy: Policy, after: str, days: int) -> list[str]:
    """The next page of what is older than the days."""
    ids = subject_of(policy).expired(timezone.now() - timedelta(days=days), after)
    # Slicing a queryset makes the database stop after one page.
    return list(ids[: coverage.PAGE_KEYS] if isinstance(ids, QuerySet) else islice(ids, coverage.PAGE_KEYS))


def live_keys(policy: Policy, ids: Iterable[str]) -> list[DataKey]:
    return fates.live_keys(_names(policy, ids))


def undisputed(keys: list[DataKey]) -> list[DataKey]:
    disputed = retention.in_dispute({coverage.name_of(key) for key in keys})
    return [key for key in keys if coverage.name_of(key) not in disputed]


def survey(policy: Policy, days: int) -> Iterator[fates.Fate]:
    after = ""
    while ids := expired(policy, after, days):
        yield from fates.of(_names(policy, ids))
        after = ids[-1]


def _names(policy: Policy, ids: Iterable[str]) -> list[entities.Name]:
    return [(subject_of(policy).aggregate_type, aggregate_id) for aggregate_id in ids]
