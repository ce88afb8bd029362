"""Jobs that follow an attachment's events, and the rounds that catch what has no job."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from celery import shared_task
from django.utils import timezone

from attachments import permissions, services
from attachments.models import AWAITING_REMOVAL, Attachment, Status
from attachments.scans import scanner
from attachments.storage import (
    integrity,  # noqa: F401 - importing registers its job
    removal,
    sweep,
)
from ledger import broker, entities
from ledger.errors import Unavailable
from ledger.jobs import kinds, open_imports, runner
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.runtime.conf import options

logger = logging.getLogger(__name__)

BATCH = 200
LONGEST_WAIT_SECONDS = 300
SWEEP_EVERY = timedelta(hours=6)


@kinds.job(services.SCAN, title="Scan an attachment", permission=permissions.VIEW_JOBS, persistent=True)
def scan(job: Job) -> bool:
    attachment = entities.get(Attachment, job.params["attachment_id"])
    if attachment.is_gone or (attachment.is_scanned and not job.params.get("again")):
        return True
    with _backing_off(job):
        # A crash in a decoder takes the worker with it.
        if job.error == runner.KEPT_DYING:
            verdict = scanner.Verdict(findings=["The worker kept dying while it scanned this file."])
        else:
            address, keep_alive = options.clamd_address, runner.keeping_lease(job)
            verdict = scanner.examine(attachment, clamd_address=address, keep_alive=keep_alive)
        scanner.conclude(attachment.id, verdict)
    job.result = {"engines": verdict.engines, "findings": verdict.findings}
    return True


@kinds.job(
    services.SCAN_COPIES, title="Find copies of a blocked file", permission=permissions.VIEW_JOBS, persistent=True
)
def scan_copies(job: Job) -> bool:
    copies = Attachment.objects.filter(sha256=job.params["sha256"], id__gt=job.cursor.get("after", ""))
    page = copies.filter(status__in=(Status.PENDING, Status.AVAILABLE)).order_by("id")[:BATCH]
    for copy in page:
        jobs.start(services.SCAN, attachment_id=copy.id, again=True)
        job.cursor = {"after": copy.id}
        job.done += 1
    return len(page) < BATCH


@kinds.job(services.REMOVE, title="Remove a deleted file", permission=permissions.VIEW_JOBS, persistent=True)
def remove(job: Job) -> bool:
    with _backing_off(job):
        job.result = {"bytes": removal.remove_bytes(attachment_id=job.params["attachment_id"])}
    return True


@broker.every(seconds=15)
@shared_task(name="attachments.pick_up")
@open_imports.waits
def pick_up() -> None:
    """Start the scans of imported files, and remove the deleted files that no hold or dispute keeps any more."""
    unscanned = Attachment.objects.filter(status=Status.PENDING).exclude(id__in=_under_way(services.SCAN))
    for attachment in unscanned[:BATCH]:
        if not attachment.is_erased:
            jobs.start(services.SCAN, attachment_id=attachment.id)
    # In no fixed order, so that files under long holds cannot hide the others. The removal asks again, under locks.
    waiting = Attachment.objects.filter(AWAITING_REMOVAL).exclude(id__in=_under_way(services.REMOVE))
    for attachment in waiting.order_by("?")[:BATCH]:
        # Not as a job: operators read jobs, and a second one for a file would tell them that it was held.
        try:
            if not attachment.must_be_kept():
                removal.remove_bytes(attachment_id=attachment.id)
        except Unavailable as outage:
            logger.info("The removal of a deleted file waits: %s", outage)
        except Exception:
            logger.exception("A deleted file could not be removed. The next round tries again.")


# Beat forgets its times when it restarts, so the last job tells when the next is due.
@broker.every(seconds=600)
@shared_task(name="attachments.sweep_when_due")
def sweep_when_due() -> None:
    latest = Job.objects.filter(kind=sweep.KIND).order_by("-id").first()
    if latest is None or (not latest.is_open and latest.created_at < timezone.now() - SWEEP_EVERY):
        jobs.start(sweep.KIND)


def _under_way(kind: str) -> list[str]:
    return list(Job.objects.filter(kind=kind, status__in=Job.OPEN).values_list("params__attachment_id", flat=True))


@contextmanager
def _backing_off(job: Job) -> Iterator[None]:
    """The longer an outage has lasted, the longer the job waits before it tries again."""
    try:
        yield
    except Unavailable as outage:
        waited = (timezone.now() - job.created_at).total_seconds()
        outage.details["retry_after"] = min(2 + waited / 4, LONGEST_WAIT_SECONDS)
        raise
