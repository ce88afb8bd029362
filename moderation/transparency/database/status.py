"""How sending is going, for REST, the admin and metrics."""

from datetime import datetime
from typing import NamedTuple

from ledger.delivery import standing
from moderation.transparency.database import link
from moderation.transparency.models import Link, Submission

SUBSCRIBER = "transparency_database"


class Status(NamedTuple):
    sending: bool
    url: str | None
    sending_since: datetime | None
    # Whether an operator has paused its subscriber.
    paused: bool
    # Decisions that delivery has yet to finish with, those that turn out to need no statement among them.
    backlog: int
    backlog_seconds: float
    dead_letters: int
    trouble: str
    refused: int


def now() -> Status:
    refused = Submission.objects.filter(status=Submission.Status.REFUSED).count()
    if not (database := link.sending()):
        return Status(False, None, None, False, 0, 0.0, 0, "", refused)
    # The subscriber's row is made when the first event is sealed.
    found = standing.standings(standing.subscribers().filter(id=SUBSCRIBER))
    delivery = [(one.subscriber.paused, one.lag, one.lag_seconds, one.dead_letters) for one in found]
    trouble = Link.objects.values_list("trouble", flat=True).first() or ""
    return Status(
        True, database.url, database.sending_since, *next(iter(delivery), (False, 0, 0.0, 0)), trouble, refused
    )


def accepted() -> int:
    return Submission.objects.filter(status=Submission.Status.ACCEPTED).count()
