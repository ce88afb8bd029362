"""`verify`'s first stage. The later ones check each archived event as they do any other."""

from ledger.jobs.models import Job
from ledger.operations.archive import files
from ledger.operations.archive.models import Segment


def check_segment(job: Job) -> bool:
    segment = Segment.objects.filter(first_position__gt=job.cursor.get("segment", -1)).first()
    if segment:
        with files.opened(segment) as (file, _):
            files.check_whole(segment, file)
        job.cursor["segment"] = segment.first_position
    return segment is None
