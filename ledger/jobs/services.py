"""Starting and cancelling jobs."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from ledger import broker, db
from ledger.access import Principal
from ledger.errors import Forbidden, InvalidTransition
from ledger.jobs import interrupts, kinds, processes, ranges, runner, tasks
from ledger.jobs.models import Job
from ledger.runtime import context

# Who asked for a job that a migration left.
UPGRADE = "system:upgrade"
# A parameter of a job that must end before any process goes on.
AT_START = "at_start"

logger = logging.getLogger(__name__)


def start(kind: str, **params: Any) -> Job:
    """Give a job to Celery, if the caller's transaction commits."""
    job = _new(kind, params)
    job.save()
    broker.hint(tasks.run_job, str(job.id))
    return job


def run_here(kind: str, *, progress: Callable[[Job], None] | None = None, **params: Any) -> Job:
    """Run a job in this process, to its end. Ctrl-C and SIGTERM cancel it. After SIGKILL, a worker takes it over.

    It fails if the file storage does, because this process would never see a corrected setting.
    """
    job = _new(kind, params)
    try:
        with interrupts.unmasked():
            job.save()
            finish(job, progress, waits_for_storage=False)
    except interrupts.INTERRUPTS:
        with db.new_connection_instead(), suppress(Job.DoesNotExist):
            _cancel(job.id)
        raise
    return job


def finish_before_start() -> None:
    """Run the jobs that migrations or a restore left, since those cannot use today's models, or wait for who does."""
    left = Job.objects.filter(Q(context__recorded_by=UPGRADE) | Q(params__has_key=AT_START), status__in=Job.OPEN)
    for job in sorted(left, key=lambda job: (AT_START in job.params, job.id)):
        title = kinds.registered[job.kind].title
        if AT_START not in job.params:
            logger.warning("Upgrading stored data: %s.", title)
        elif job.lease:
            logger.warning("Waiting for a job that another process began: %s.", title)
        finish(job)
        if job.error:
            logger.error("The job %s (%s) failed: %s", job.id, title, job.error)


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


def finish(job: Job, progress: Callable[[Job], None] | None = None, *, waits_for_storage: bool = True) -> None:
    """Run a job to its end, on several cores if it is done in ranges, or wait for the worker that has it."""
    with processes.helpers() as start_helpers:

        def after_step(job: Job) -> None:
            start_helpers(job)
            if progress:
                progress(job)

        said = ""
        while job.is_open:
            runner.run(job.id, progress=after_step, waits_for_storage=waits_for_storage)
            job.refresh_from_db()
            if job.is_waiting and job.error != said:
                logger.warning("%s It will be tried again in %s s.", job.error, job.seconds_to_wait)
                said = job.error
            if job.is_open:
                time.sleep(0.5)


def _new(kind: str, params: dict[str, Any]) -> Job:
    return Job(kind=kind, params=params, context=context.snapshot())


@transaction.atomic
def _cancel(job_id: UUID) -> bool:
    job = Job.objects.select_for_update().get(id=job_id)
    kind = kinds.registered[job.kind]
    if not job.is_open or kind.persistent:
        return False
    job.status, job.lease, job.finished_at = Job.Status.CANCELLED, None, timezone.now()
    job.save()
    ranges.drop_leftovers()
    if kind.on_failure:
        kind.on_failure(job)
    return True
