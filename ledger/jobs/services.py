"""Starting and cancelling jobs."""

import time
from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from ledger import broker, context
from ledger.access import Principal
from ledger.errors import Forbidden, InvalidTransition
from ledger.jobs import kinds, runner, tasks
from ledger.jobs.models import Job


def start(kind: str, **params: Any) -> Job:
    """Give a job to Celery, if the caller's transaction commits."""
    job = _create(kind, params)
    broker.hint(tasks.run_job, str(job.id))
    return job


def run_here(kind: str, *, progress: Callable[[Job], None] | None = None, **params: Any) -> Job:
    """Run a job in this process, to its end. If the process is killed, a worker takes it over."""
    job = _create(kind, params)
    try:
        while job.is_open:
            runner.run(job.id, progress=progress)
            job.refresh_from_db()
            if job.is_open:
                time.sleep(0.5)
    except KeyboardInterrupt:
        _cancel(job.id)
        raise
    return job


def may_cancel(principal: Principal, job: Job) -> bool:
    kind = kinds.registered[job.kind]
    entitled = job.requested_by == context.actor() or (
        kind.cancel_permission and principal.has_perm(kind.cancel_permission)
    )
    return bool(entitled) and not kind.persistent


def cancel(*, job: Job, by: Principal) -> Job:
    if not may_cancel(by, job):
        raise Forbidden("You cannot cancel this job.")
    if not _cancel(job.id):
        raise InvalidTransition("The job has already ended.")
    return Job.objects.get(id=job.id)


def _create(kind: str, params: dict[str, Any]) -> Job:
    return Job.objects.create(kind=kind, params=params, context=context.snapshot())


@transaction.atomic
def _cancel(job_id: UUID) -> bool:
    job = Job.objects.select_for_update().get(id=job_id)
    kind = kinds.registered[job.kind]
    if not job.is_open or kind.persistent:
        return False
    job.status, job.lease, job.finished_at = Job.Status.CANCELLED, None, timezone.now()
    job.save()
    if kind.on_failure:
        kind.on_failure(job)
    return True
