from collections.abc import Iterator

from ledger.integrity import verification
from ledger.integrity.verification import rounds
from ledger.jobs.models import Job, Range
from ledger.jobs.ranges import Cursor
from ledger.operations.archive import files, reader, references
from ledger.operations.archive.models import Segment
from ledger.store.event_store import ColdStore, cold_stores

cold_stores.add("archive", ColdStore(reader.at_positions, references.newest, references.next_positions))


def segments_in_scope(job: Job) -> Iterator[Cursor]:
    for start, end in rounds.scope(job).positions:
        segments = Segment.objects.filter(last_position__gte=start, first_position__lt=end)
        yield from map(dict, segments.values("first_position"))


def check_segment(job: Job, part: Range) -> bool:
    """`verify`'s first stage. The later ones check each archived event as they do any other."""
    segment = Segment.objects.get(**part.cursor)
    with files.opened(segment) as (file, _):
        files.check_whole(segment, file)
    return True


verification.add_stage("segments", segments_in_scope, check_segment, order=0)
