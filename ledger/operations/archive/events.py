from datetime import datetime

from ledger import access, registry
from ledger.events import OPERATION
from ledger.payloads import Payload

ARCHIVE = access.permission("ledger.archive", "Move old events to the archive", roles=[access.OPERATOR])


@registry.event("ledger.archive_started", on=OPERATION, says="started to archive old events", first=True)
class ArchiveStarted(Payload):
    """The sealed events recorded before this time are to be archived."""

    before: datetime


@registry.event("ledger.segment_archived", on=OPERATION, says="archived a segment", first=True)
class SegmentArchived(Payload):
    """The events at these positions left PostgreSQL for a file."""

    first_position: int
    last_position: int
    name: str
    sha256: str
