"""How a connection is doing, for its page, for REST and for metrics."""

from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from ledger.jobs.models import Job
from moderation.connectors import backfill, links, sender
from moderation.connectors.models import Connection, Enforcement, Link, Wanted


class Health(NamedTuple):
    link: Link
    backfill: Job | None
    # Since polling last reached its end. Whatever webhooks lost is at most this old, unless only a sweep finds it.
    lag_seconds: float
    wanted: int
    pending: int
    pending_since: datetime | None
    # Failed and manual enforcements that wait for a person.
    waiting: int

    @property
    def is_unsigned(self) -> bool:
        """Whether the latest webhook had a wrong signature."""
        refused, taken = self.link.unsigned_at, self.link.last_webhook_at
        return refused is not None and (taken is None or taken < refused)


def of(connection: Connection) -> Health | None:
    """None once it is deleted."""
    if not (link := links.find(connection.id)):
        return None
    pending = sender.pending(link.name)
    return Health(
        link,
        backfill.latest(link.name),
        (timezone.now() - (link.polled_at or connection.connected_at)).total_seconds(),
        Wanted.objects.filter(connection=link.name).count(),
        pending.count(),
        pending.order_by("id").values_list("created_at", flat=True).first(),
        Enforcement.objects.filter(connection=link.name, waiting=True).count(),
    )
