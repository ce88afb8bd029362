"""An approved request's two jobs: one destroys the keys, and the next confirms that nothing is left."""

from collections import Counter

from django.db.models import Exists, OuterRef

from ledger import entities, erasure, retention
from ledger.errors import Unavailable
from ledger.jobs import services as jobs
from ledger.jobs.kinds import job
from ledger.jobs.models import Job
from ledger.models import DataKey
from ledger.recorder import WorkflowEvent, record, record_steps
from privacy import events
from privacy.deletions import counts, destruction
from privacy.models import Deletion, Hold
from privacy.permissions import VIEW_HOLDS
from privacy.scope import coverage
from privacy.scope.resources import Resource
from privacy.services.deletions import ERASURE_JOB
from privacy.services.recording import locked, unattended

CHECK_JOB = "erasure_check"


# Progress would show how much is held, so the jobs are as secret as holds.
@job(ERASURE_JOB, title="Erase", permission=VIEW_HOLDS, persistent=True)
def erase(job: Job) -> bool:
    deletion = entities.get(Deletion, job.params["request_id"])
    resource, confirmed = deletion.resource, coverage.confirmed_for(deletion.id)
    if deletion.status != Deletion.Status.APPROVED:
        return True
    if not job.cursor:
        resource.lock()
        if holds := coverage.holds_on(resource, confirmed):
            _mark_held(deletion, holds)
            return True
        # From here on a person gets no new keys, so one pass finds them all.
        for account in resource.with_merged() if resource.is_person else ():
            erasure.close_member(account.id, cause=deletion.id)
        job.cursor, job.total = {"after": ""}, resource.live_keys().count()
        return False
    keys = coverage.page(resource.live_keys(), job.cursor["after"])
    if not keys:
        # A job of its own, so that it queues behind the clean-up jobs that this one started.
        jobs.start(CHECK_JOB, request_id=deletion.id)
        return True
    destruction.lock(keys)
    destruction.destroy_unless_held(
        keys, cause=deletion.id, whole_aggregates=not resource.is_person, confirmed=confirmed
    )
    job.cursor["after"] = keys[-1].key_id
    job.done += len(keys)
    return False


@job(CHECK_JOB, title="Confirm an erasure", permission=VIEW_HOLDS, persistent=True)
def confirm(job: Job) -> bool:
    deletion = entities.get(Deletion, job.params["request_id"])
    resource, confirmed = deletion.resource, coverage.confirmed_for(deletion.id)
    erased, counted = Counter(job.cursor.get("erased", {})), Counter(job.cursor.get("entities", {}))
    if keys := coverage.page(resource.erased_keys(), job.cursor.get("after", "")):
        if any(check(keys) for check in retention.leftover_checks):
            raise Unavailable("Files or other copies are still being removed.")
        own = counts.destroyed_by(deletion.id, keys)
        erased.update(key.aggregate_type for key in own)
        counted.update(counts.of(own))
        job.cursor = {"after": keys[-1].key_id, "erased": dict(erased), "entities": dict(counted)}
        job.done += len(keys)
        return False
    resource.lock()
    if resource.live_keys().exists():
        if holds := coverage.holds_stopping(resource, confirmed):
            _mark_held(deletion, holds)
        else:
            # A hold ended, or a post was edited, after the first job had passed its key.
            jobs.start(ERASURE_JOB, request_id=deletion.id)
    elif job.done != resource.erased_keys().count():
        # Another request destroyed keys before this job's cursor, so count again from the start.
        job.cursor, job.done = {}, 0
        return False
    elif locked(Deletion, deletion.id).status == Deletion.Status.APPROVED:
        with unattended(deletion.id):
            destruction.forget_reasons(resource.with_merged(), cause=deletion.id)
            if not resource.is_person:
                # Its keys may have spanned pages, each of which counted it.
                counted = Counter(counts.erased_by(deletion.id, resource.erased_keys()))
                record(WorkflowEvent(resource.erased_mark, events.ContentClosed(*deletion.names)))
            completed = events.ErasureCompleted(
                *deletion.names, dict(erased), resource.unencrypted_events(), dict(counted)
            )
            record_steps(WorkflowEvent(deletion.id, completed))
    return True


@job("erase_returned_text", title="Erase text that came back", permission=VIEW_HOLDS)
def erase_returned_text(job: Job) -> bool:
    """For the upgrade from 0.1.0, where a hide, or a write in a fork, gave erased content a new key."""
    erased = DataKey.objects.filter(stream=OuterRef("stream"), erased_at__isnull=False)
    suspects = DataKey.objects.filter(Exists(erased), aggregate_type__in=("thread", "post"), erased_at=None)
    keys = coverage.page(suspects.defer("wrapped"), job.cursor.get("after", ""))
    destruction.lock(keys)
    states = entities.find_all(map(coverage.name_of, keys))

    def came_back(key: DataKey) -> bool:
        resource, state = Resource(*coverage.name_of(key)), states.get(coverage.name_of(key))
        if resource.is_closed():
            return True
        has_text = state is None or any(getattr(state, name, None) for name in ("title", "has_text"))
        return not has_text and resource.erased_keys().filter(owner=key.owner).exists()

    destruction.destroy_unless_held(list(filter(came_back, keys)), cause="upgrade", whole_aggregates=True)
    job.cursor["after"] = keys[-1].key_id if keys else ""
    return not keys


def _mark_held(deletion: Deletion, holds: list[Hold]) -> None:
    if entities.lock(Deletion, deletion.id).status == Deletion.Status.APPROVED:
        approved_at = deletion.decided_at or deletion.created_at
        foreseen = all(max(hold.created_at, hold.starts_at) <= approved_at for hold in holds)
        held = events.DeletionHeld if foreseen else events.ErasureBlocked
        with unattended(deletion.id):
            record_steps(WorkflowEvent(deletion.id, held(*deletion.names)))
