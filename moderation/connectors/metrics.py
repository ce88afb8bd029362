from collections.abc import Callable, Iterator

from prometheus_client.core import Metric

from ledger import metrics
from moderation.connectors import health
from moderation.connectors.models import Connection

GAUGES: dict[str, tuple[str, Callable[[health.Health], float]]] = {
    "up": ("Whether the latest request to the platform succeeded.", lambda now: not now.link.trouble),
    "last_event_timestamp_seconds": (
        "When it last brought something new, or 0.",
        lambda now: now.link.last_event_at.timestamp() if now.link.last_event_at else 0,
    ),
    "lag_seconds": ("Since a polling pass last reached its end.", lambda now: now.lag_seconds),
    "backfill_done": ("What its latest backfill has read.", lambda now: now.backfill.done if now.backfill else 0),
    "backfill_running": ("Whether a backfill is under way.", lambda now: bool(now.backfill and now.backfill.is_open)),
    "failed_requests": ("Requests that failed, rate limits aside.", lambda now: now.link.failures),
    "unsigned_webhooks": ("Webhooks with a wrong signature, at most one a second.", lambda now: now.link.unsigned),
    "skipped_records": ("Records that the ledger refused.", lambda now: now.link.skipped),
    "pending_enforcements": ("Decisions that have yet to reach the platform.", lambda now: now.pending),
    "waiting_enforcements": ("Failed and manual enforcements that wait for a person.", lambda now: now.waiting),
}


@metrics.source
def connections() -> Iterator[Metric]:
    found = {one.id: now for one in Connection.objects.all() if (now := health.of(one))}
    for name, (help_text, read) in GAUGES.items():
        values = {connection: float(read(now)) for connection, now in found.items()}
        yield metrics.gauge(f"connection_{name}", help_text, values, label="connection")
