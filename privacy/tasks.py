"""What beat runs, and the retention policies' job. All of it follows from state, so it survives an import."""

from celery import shared_task
from django.db.models import Q
from django.utils import timezone

from ledger import broker, entities
from ledger.jobs import open_imports
from ledger.jobs.kinds import job
from ledger.jobs.models import Job
from privacy.deletions import (
    destruction,
    erasure_jobs,  # noqa: F401 - importing registers their jobs
)
from privacy.deletions.resumption import SECONDS, each
from privacy.exports import export_job  # noqa: F401 - importing registers their jobs
from privacy.models import Export, Hold, Policy
from privacy.permissions import MANAGE_POLICIES, VIEW_POLICIES
from privacy.services import exports, holds, policies


@broker.every(seconds=SECONDS)
@shared_task(name="privacy.record_hold_expiries")
@open_imports.waits
def record_hold_expiries() -> None:
    ended = Hold.objects.filter(released_at=None, expiry_recorded=False, ends_at__lte=timezone.now())
    each(ended.values_list("id", flat=True), lambda hold_id: holds.record_expiry(hold_id=hold_id))


@broker.every(seconds=60)
@shared_task(name="privacy.tend_exports")
@open_imports.waits
def tend_exports() -> None:
    due = Q(status=Export.Status.PENDING) | Q(status=Export.Status.COMPLETED, expires_at__lte=timezone.now())
    each(Export.objects.filter(due).values_list("id", flat=True), lambda name: exports.carry_on(request_id=name))


@broker.every(seconds=60)
@shared_task(name="privacy.apply_retention_policies")
@open_imports.waits
def apply_retention_policies() -> None:
    active = Policy.objects.filter(status=Policy.Status.ACTIVE)
    each(active.values_list("id", flat=True), lambda subject: policies.carry_on(subject=subject))


@job(
    policies.RETENTION_JOB,
    title="Apply a retention policy",
    permission=VIEW_POLICIES,
    cancel_permission=MANAGE_POLICIES,
)
def apply_policy(job: Job) -> bool:
    after = job.cursor.get("after", "")
    policy = entities.get(Policy, job.params["subject"])
    ids = policies.expired(policy, after, policy.days)
    if not ids or open_imports.is_under_way():
        return True
    keys = policies.live_keys(policy, ids)
    destruction.lock(keys)
    entities.restore_rows(entities.heads_of({bytes(key.stream) for key in keys}))
    # Ask again under the locks: a post may have been undeleted, or the policy changed.
    policy = entities.lock(Policy, policy.id)
    if policy.status != Policy.Status.ACTIVE:
        return True
    still_expired = policies.expired(policy, after, policy.days)
    keys = policies.live_keys(policy, {key.aggregate_id for key in keys}.intersection(still_expired))
    destroyed = destruction.destroy_unless_held(
        policies.undisputed(keys), cause=f"policy:{policy.id}", whole_aggregates=True
    )
    job.cursor["after"] = ids[-1]
    job.done += len({key.aggregate_id for key in destroyed})
    job.result = {"erased": job.done}
    return False
