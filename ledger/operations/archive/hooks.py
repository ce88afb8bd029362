from ledger.integrity import verification
from ledger.jobs.models import Job
from ledger.operations.archive import files, reader, references
from ledger.operations.archive.models import Segment
from ledger.store.event_store import ColdStore, cold_stores

cold_stores.add("archive", ColdStore(reader.at_positions, references.newest, references.next_positions))


def check_segment(job: Job) -> bool:
    """`verify`'s first stage. The later ones check each archived event as they do any other."""
    segment = Segment.objects.filter(first_position__gt=job.cursor.get("segment", -1)).first()
    if segment:
        with files.opened(segment) as (file, _):
            files.check_whole(segment, file)
        job.cursor["segment"] = segment.first_position
    return segment is None


verification.stages.register(check_segment, order=0)
