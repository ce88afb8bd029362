from collections.abc import Iterator

from prometheus_client.core import Metric

from ledger import metrics
from privacy.deletions import deadlines


@metrics.source
def overdue() -> Iterator[Metric]:
    yield metrics.gauge(
        "overdue_privacy_requests", "Open deletion requests that are past due.", deadlines.overdue_count()
    )
