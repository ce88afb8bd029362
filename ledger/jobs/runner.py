"""Running a job: claim its lease, then commit one batch at a time while the lease holds."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import timedelta
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, TypeVar
from uuid import UUID, uuid4

from django.db import connection, transaction
from django.db.models import DateTimeField, F, Func, Q, QuerySet

from ledger import db
from ledger.errors import LedgerError, Unavailable
from ledger.jobs import interrupts, kinds
from ledger.jobs.models import Job
from ledger.runtime import context
from ledger.runtime.conf import options
from ledger.runtime.file_storage import StorageUnavailable

# A job that crashes this often with no progress has failed.
ATTEMPTS = 5
# Workers also die for reasons of their own, such as a bad deployment. So after that many deaths a job waits ever longer
# between attempts, which spares the workers if it is the cause. It fails at this many, over half an hour later.
DEATHS = 15
WAIT_STEP_SECONDS = 30
# An attempt can do much work before it needs the storage.
STORAGE_RETRY_SECONDS = 15
KEPT_DYING = "Its worker kept dying."

T = TypeVar("T")
logger = logging.getLogger(__name__)
# The jobs whose attempt an outage ended. It does not count, but that can be stored only once the database is back.
_cut_off: SimpleQueue[UUID] = SimpleQueue()


class LeaseLost(Exception):
    """The job was cancelled, or its lease ran out."""


def due() -> QuerySet[Job]:
    return Job.objects.filter(Q(due_at=None) | Q(due_at__lte=_in(0)), status__in=Job.OPEN)


def is_running(kind: str) -> bool:
    """Whether a worker is at a job of this kind right now."""
    return Job.objects.filter(kind=kind, status=Job.Status.RUNNING, lease__isnull=False).exclude(id__in=due()).exists()


def run(
    job_id: UUID | str,
    *,
    progress: Callable[[Job], None] | None = None,
    pause: Callable[[], bool] | None = None,
    waits_for_storage: bool = True,
) -> None:
    """Work on a job if it is due, until it ends or `pause` says so. Calling it twice does no harm."""
    _give_attempts_back()
    lease, was_abandoned = uuid4(), due().filter(id=job_id).exclude(lease=None).exists()
    claim = {"status": Job.Status.RUNNING, "lease": lease, "due_at": _lease_end(), "attempts": F("attempts") + 1}
    if not due().filter(id=job_id).update(**claim):
        return
    job = Job.objects.get(id=job_id)
    job.lease = lease
    with context.acting(**job.context):
        try:
            with interrupts.unmasked():
                if was_abandoned and job.attempts > ATTEMPTS:
                    _back_off(job)
                else:
                    _work(job, progress, pause)
        except LeaseLost:
            return
        except interrupts.INTERRUPTS:
            with db.new_connection_instead():
                _held(job).update(lease=None, due_at=None, attempts=0)
            raise
        except (Unavailable, *db.OUTAGES) as error:
            connection.close_if_unusable_or_obsolete()
            outage = error if isinstance(error, Unavailable) else Unavailable()
            problem, is_storage = outage.message.removesuffix(" Try again."), isinstance(error, StorageUnavailable)
            if is_storage and not waits_for_storage:
                return _give_up(job, problem)
            again = _in(outage.details.get("retry_after", STORAGE_RETRY_SECONDS if is_storage else 2))
            _cut_off.put(job.id)
            _held(job).update(lease=None, due_at=again, error=problem)
            _give_attempts_back()
        except LedgerError as error:
            _give_up(job, str(error))
        except Exception as error:
            logger.exception("Job %s (%s) crashed", job.id, job.kind)
            problem = (
                f"{type(error).__name__}: {error.strerror}" if isinstance(error, OSError) else type(error).__name__
            )
            if job.attempts >= ATTEMPTS:
                _give_up(job, f"It kept crashing with {problem}.")
            else:
                _held(job).update(lease=None, due_at=_in(job.attempts), error=problem)


def keeping_lease(job: Job) -> Callable[[], None]:
    """For a step that cannot be short: a function to call often, which keeps the lease and shows progress.

    It does nothing for a helper with one of the job's ranges, who has no lease.
    """
    renewed = monotonic()

    def renew() -> None:
        nonlocal renewed
        if job.lease and monotonic() - renewed > options.lease_seconds / 5:
            with db.separate_connection():
                if not _held(job).filter(due_at__gt=_in(0)).update(due_at=_lease_end(), done=job.done, total=job.total):
                    raise LeaseLost
            # Also shows the step's own transaction to be alive.
            db.bound_transaction(options.lease_seconds)
            renewed = monotonic()

    return renew


def while_keeping_lease(job: Job, call: Callable[[], T]) -> T:
    """For one long call that does not use the database, such as an upload."""
    renew = keeping_lease(job)
    with ThreadPoolExecutor(1) as pool:
        calling = pool.submit(call)
        while not wait([calling], timeout=0.5).done:
            renew()
        return calling.result()


def _give_attempts_back() -> None:
    with suppress(Empty):
        while True:
            job_id = _cut_off.get_nowait()
            try:
                Job.objects.filter(id=job_id, attempts__gt=0).update(attempts=F("attempts") - 1)
            except db.OUTAGES:
                _cut_off.put(job_id)
                raise


def _back_off(job: Job) -> None:
    deaths = job.attempts - 1
    if deaths >= DEATHS and not kinds.registered[job.kind].persistent:
        _give_up(job, KEPT_DYING)
    else:
        again = _in(WAIT_STEP_SECONDS * (min(deaths, DEATHS - 1) - ATTEMPTS + 1))
        _held(job).update(lease=None, due_at=again, attempts=deaths, error=KEPT_DYING)


def _work(job: Job, progress: Callable[[Job], None] | None, pause: Callable[[], bool] | None) -> None:
    kind = kinds.registered[job.kind]
    while job.is_open:
        if pause and pause():
            _held(job).update(lease=None, due_at=None, attempts=0)
            return
        with transaction.atomic():
            db.bound_transaction(options.lease_seconds)
            changes: dict[str, Any] = {"due_at": _lease_end()}
            if kind.step(job):
                job.status = Job.Status.COMPLETED
                changes = {"status": job.status, "finished_at": _in(0), "lease": None}
            changes |= {"cursor": job.cursor, "done": job.done, "total": job.total, "result": job.result}
            # This is the fence: without the lease, the whole batch rolls back.
            if not _held(job).filter(due_at__gt=_in(0)).update(attempts=0, error="", **changes):
                raise LeaseLost
        job.attempts = 0
        if progress:
            progress(job)


def _give_up(job: Job, error: str) -> None:
    kind = kinds.registered.get(job.kind)
    if kind and kind.persistent:
        _held(job).update(lease=None, due_at=_in(60), error=error)
        return
    with transaction.atomic():
        failed = _held(job).update(status=Job.Status.FAILED, error=error, lease=None, finished_at=_in(0))
        if failed and kind and kind.on_failure:
            kind.on_failure(Job.objects.get(id=job.id))


def _held(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(id=job.id, lease=job.lease, status=Job.Status.RUNNING)


def _lease_end() -> Any:
    return _in(options.lease_seconds)


def _in(seconds: float) -> Any:
    """By the database's clock, which all workers share."""
    return Func(function="clock_timestamp", output_field=DateTimeField()) + timedelta(seconds=seconds)
