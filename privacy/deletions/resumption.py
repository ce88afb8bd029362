"""Carrying deletion requests on, from their state alone."""

import logging
from collections.abc import Callable, Iterable

from celery import shared_task

from ledger import broker
from ledger.jobs import open_imports
from privacy.deletions import deadlines
from privacy.models import Deletion
from privacy.services import deletions

SECONDS = 10

logger = logging.getLogger(__name__)


@broker.every(seconds=SECONDS)
@shared_task(name="privacy.resume_deletions")
@open_imports.waits
def resume_deletions() -> None:
    waiting = deadlines.open_requests().exclude(status=Deletion.Status.PENDING)
    each(waiting.values_list("id", flat=True), lambda request_id: deletions.carry_on(request_id=request_id))


def each(ids: Iterable[str], work: Callable[[str], None]) -> None:
    """Do the work for each id. A failure is logged and left for the next round, so that it stops no other."""
    for name in ids:
        try:
            work(name)
        except Exception:
            logger.exception("Could not carry on with %s", name)
