"""How much an archiving would move, from the log's index alone."""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Min, Sum

from ledger.log import tree
from ledger.models import LogEntry
from ledger.operations.archive import services


class Preview(NamedTuple):
    events: int
    # Of their payloads, before compression.
    bytes: int
    # The sealed events that would stay in PostgreSQL.
    staying: int


def preview(before: datetime) -> Preview:
    size = tree.size()
    unarchived = LogEntry.objects.filter(position__gte=(first := services.archived_events()), position__lt=size)
    # An event's id starts with the millisecond at which it was recorded.
    bound = UUID(int=max(0, int(before.timestamp() * 1000)) << 80)
    end = unarchived.filter(event_id__gte=bound).aggregate(end=Min("position", default=size))["end"]
    moving = unarchived.filter(position__lt=end).aggregate(bytes=Sum("size", default=0))
    return Preview(end - first, moving["bytes"], size - end)
