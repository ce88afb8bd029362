"""What has fallen far behind, for the dashboard and the health path."""

from typing import NamedTuple

from ledger.delivery import standing
from ledger.formats.ids import age_of
from ledger.models import OutboxEntry

# Something is far behind once the first event that waits for it is this old.
FAR_SECONDS = 60


class Behind(NamedTuple):
    # 0 unless the relay is far behind.
    relay_seconds: float
    subscribers: list[standing.Standing]


def behind(*, subscriptions_too: bool) -> Behind:
    first = OutboxEntry.objects.order_by("id").values_list("event_id", flat=True).first()
    waited = age_of(str(first)) if first else 0
    among = standing.subscribers() if subscriptions_too else standing.subscribers().filter(destination="")
    late = [each for each in standing.standings(among) if each.lag_seconds >= FAR_SECONDS]
    return Behind(waited if waited >= FAR_SECONDS else 0, sorted(late, key=lambda each: -each.lag_seconds))
