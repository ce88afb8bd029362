"""Adding a stream, and reading what its broker holds."""

import json

from ledger.delivery import services


def subscribe(url, event_types=("order.*", "post.*"), **fields):
    return services.create_subscription(url=url, event_types=list(event_types), **fields)


def outcome_of_test(url, **fields):
    """What "Send a test" says of a new stream: None, or why it failed."""
    return services.send_test(event_id=services.record_test(subscriber_id=subscribe(url, **fields).id))


def data_in(broker):
    return [json.loads(body)["data"] for body in broker.bodies()]


def versions_in(broker):
    """Each aggregate's versions, as a consumer gets them."""
    found = {}
    for data in data_in(broker):
        found.setdefault(data["aggregate_id"], []).append(data["aggregate_version"])
    return found
