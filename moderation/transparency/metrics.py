from collections.abc import Iterator

from prometheus_client.core import Metric

from ledger import metrics
from moderation.transparency.database import status


@metrics.source
def transparency_database() -> Iterator[Metric]:
    """Its backlog is among the subscribers' metrics."""
    now = status.now()
    yield metrics.gauge("transparency_refused_statements", "Refused statements that wait for a person.", now.refused)
    if now.sending:
        yield metrics.gauge("transparency_database_up", "Whether the latest request succeeded.", int(not now.trouble))
