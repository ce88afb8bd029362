from datetime import datetime

from celery import shared_task
from django.db import transaction

from ledger import access, broker
from ledger.db import locks
from ledger.errors import LedgerError, Unavailable
from ledger.formats.ids import new_id
from ledger.jobs import kinds, runner
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.log import tree
from ledger.operations.archive import services, space
from ledger.operations.archive.events import ARCHIVE, ArchiveStarted
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import context
from ledger.store import partitions

FREE_SPACE = "free_space"


@kinds.job("archive", title="Archive", permission=access.READ_OPERATIONS, cancel_permission=ARCHIVE)
def archive(job: Job) -> bool:
    before = datetime.fromisoformat(job.params["before"])
    if not job.cursor:
        job.cursor = {"end": tree.size()}
        job.total = services.preview(before).events
        job.result = {"events": 0, "segments": 0, "bytes": 0}
        record(WorkflowEvent(new_id(), ArchiveStarted(before)))
        return False
    if job.cursor.get("moved"):
        return _free_space_if_possible(job)
    segment = services.move_segment(
        before=before, end=job.cursor["end"], keep_alive=runner.keeping_lease(job), deaths=max(0, job.attempts - 1)
    )
    if segment:
        job.done = job.result["events"] = job.done + segment.events
        job.result["segments"] += 1
        job.result["bytes"] += segment.file_bytes
    job.cursor["moved"] = segment is None
    return False


def _free_space_if_possible(job: Job) -> bool:
    """The events are archived whatever happens here. `free_space_when_due` tries again."""
    try:
        return space.free_next(job)
    except Unavailable:
        job.result["not_freed"] = "A long transaction, such as a backup, is using the events."
    except LedgerError as error:
        job.result["not_freed"] = str(error)
    return True


kinds.job(FREE_SPACE, title="Free the space of removed events", permission=access.READ_OPERATIONS)(space.free_next)


@broker.every(seconds=60)
@shared_task(name="ledger.close_full_partition")
def close_full_partition() -> None:
    partitions.close_if_full()


@broker.every(seconds=3600)
@shared_task(name="ledger.free_space_when_due")
@transaction.atomic
def free_space_when_due() -> None:
    locks.serialize(FREE_SPACE)
    if not Job.objects.filter(kind__in=("archive", FREE_SPACE), status__in=Job.OPEN).exists() and space.due():
        with context.acting(recorded_by="system:beat"):
            jobs.start(FREE_SPACE)
