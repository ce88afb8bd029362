from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import islice
from typing import Any, Literal, NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from ledger import entities, retention
from ledger.errors import Invalid, InvalidTransition, NotFound
from ledger.formats.ids import stream_of
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.models import DataKey
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from privacy import events
from privacy.models import Policy
from privacy.scope import coverage
from privacy.services.recording import unattended

RETENTION_JOB = "retention_policy"
LONGEST_DAYS = 36_500
PREVIEWED = 1000


class Preview(NamedTuple):
    due: int
    held: int
    # What an open case, an unresolved report or a pending appeal rests on.
    disputed: int
    # Whether there are more than were counted.
    more: bool
    examples: list[str]


@unit_of_work
def draft(*, subject: str, days: int) -> Policy:
    """Create or change a policy. A changed one is a draft again, so that it is previewed before it erases."""
    if subject not in retention.policy_subjects:
        raise Invalid(f"Must be one of: {', '.join(sorted(retention.policy_subjects))}.", field="subject")
    if not 0 <= days <= LONGEST_DAYS:
        raise Invalid(f"Must be a whole number from 0 to {LONGEST_DAYS}.", field="days")
    return record_steps(WorkflowEvent(subject, events.PolicyDrafted(days)))


@unit_of_work
def activate(*, subject: str, days: int | None = None) -> Policy:
    """Activate a policy and start erasing. Refuses if `days`, the number that the caller previewed, has changed."""
    policy = entities.lock(Policy, subject)
    if policy.status == Policy.Status.ACTIVE:
        raise InvalidTransition("The policy is already active.")
    if days not in (None, policy.days):
        raise InvalidTransition(f"The policy now says {policy.days} days. Look at its preview again.")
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
    if not running.exists() and any(fate == "due" for _, fate in _survey(entities.get(Policy, subject))):
        with unattended(subject):
            jobs.start(RETENTION_JOB, subject=subject)


def preview(policy: Policy, *, sees_holds: bool) -> Preview:
    """Count what would be erased now. Without `sees_holds`, held items count as due, so as not to reveal a hold."""
    found = list(islice(_survey(policy), PREVIEWED + 1))
    counted = found[:PREVIEWED]
    due = [aggregate_id for aggregate_id, fate in counted if fate == "due" or (fate == "held" and not sees_holds)]
    disputed = sum(fate == "disputed" for _, fate in counted)
    return Preview(len(due), len(counted) - len(due) - disputed, disputed, len(found) > PREVIEWED, due[:10])


def subject_of(policy: Policy) -> retention.PolicySubject:
    if policy.id not in retention.policy_subjects:
        raise NotFound(f"No installed app offers the subject {policy.id}.")
    return retention.policy_subjects[policy.id]


def expired(policy: Policy, after: str) -> list[str]:
    """The next page of what has outlived the policy."""
    ids = subject_of(policy).expired(timezone.now() - timedelta(days=policy.days), after)
    # Slicing a queryset makes the database stop after one page.
    return list(ids[: coverage.PAGE_KEYS] if isinstance(ids, QuerySet) else islice(ids, coverage.PAGE_KEYS))


def live_keys(policy: Policy, ids: Iterable[str]) -> list[DataKey]:
    streams = [stream_of(subject_of(policy).aggregate_type, aggregate_id) for aggregate_id in ids]
    return list(DataKey.objects.filter(stream__in=streams, erased_at=None).defer("wrapped"))


def undisputed(keys: list[DataKey]) -> list[DataKey]:
    disputed = retention.in_dispute({coverage.name_of(key) for key in keys})
    return [key for key in keys if coverage.name_of(key) not in disputed]


def _survey(policy: Policy) -> Iterator[tuple[str, Literal["due", "held", "disputed"]]]:
    """What has outlived the policy, and what keeps it, if anything."""
    after = ""
    while ids := expired(policy, after):
        keys = live_keys(policy, ids)
        holds = coverage.holds_by_key(keys, whole_aggregates=True)
        fates: dict[str, Any] = {key.aggregate_id: "disputed" for key in keys}
        free = undisputed(keys)
        fates |= {key.aggregate_id: "held" for key in free}
        fates |= {key.aggregate_id: "due" for key in free if not holds[key.key_id]}
        yield from sorted(fates.items())
        after = ids[-1]
