from collections.abc import Iterator

from prometheus_client.core import Metric

from ledger import metrics
from ledger.delivery import standing


@metrics.source
def subscribers() -> Iterator[Metric]:
    standings = standing.standings()
    for name, field, help_text in (
        ("subscriber_lag_events", "lag", "Sealed events that a subscriber has not had, counted up to 10,000."),
        ("subscriber_lag_seconds", "lag_seconds", "The age of the first of them."),
        ("dead_letters", "dead_letters", "Messages that wait for an operator."),
    ):
        values = {each.subscriber.id: getattr(each, field) for each in standings}
        yield metrics.gauge(name, help_text, values, label="subscriber")
