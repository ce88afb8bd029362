from datetime import datetime

from ledger import access
from ledger.formats.ids import new_id
from ledger.jobs import kinds, runner
from ledger.jobs.models import Job
from ledger.log import tree
from ledger.operations.archive import services
from ledger.operations.archive.events import ARCHIVE, ArchiveStarted
from ledger.recorder import WorkflowEvent, record


@kinds.job("archive", title="Archive", permission=access.READ_OPERATIONS, cancel_permission=ARCHIVE)
def archive(job: Job) -> bool:
    before = datetime.fromisoformat(job.params["before"])
    if not job.cursor:
        job.cursor = {"end": tree.size()}
        job.total = services.preview(before).events
        job.result = {"events": 0, "segments": 0, "bytes": 0}
        record(WorkflowEvent(new_id(), ArchiveStarted(before)))
        return False
    segment = services.move_segment(before=before, end=job.cursor["end"], keep_alive=runner.keeping_lease(job))
    if segment:
        job.done = job.result["events"] = job.done + segment.events
        job.result["segments"] += 1
        job.result["bytes"] += segment.file_bytes
    return segment is None
