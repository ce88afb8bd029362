from collections.abc import Callable, Iterator

from prometheus_client.core import Metric

from ledger import metrics
from ledger.delivery.witnesses import signing_keys
from ledger.delivery.witnesses.models import Contact
from ledger.log import tree


@metrics.source
def witnesses() -> Iterator[Metric]:
    contacts, size = list(Contact.objects.all()), tree.size()

    def gauge(name: str, help_text: str, value: Callable[[Contact], float]) -> Metric:
        # Two keys can share a name, and the worse of the two must show.
        values = {each.name: float(value(each)) for each in sorted(contacts, key=value)}
        return metrics.gauge(f"witness_{name}", help_text, values, label="witness")

    yield gauge("alarm", "Whether a witness has seen another history.", lambda each: bool(each.alarm))
    yield gauge("failing", "Whether the last request to it failed.", lambda each: bool(each.error))
    yield gauge("lag_events", "Sealed events that it has not cosigned.", lambda each: size - (each.size or 0))
    yield gauge("needs_key", "Whether it has yet to accept the current signing key.", signing_keys.is_outdated)
