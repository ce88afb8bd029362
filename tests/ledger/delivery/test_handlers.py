import io
from contextlib import suppress

import pytest
from django.db import DatabaseError

from ledger import reading
from ledger.delivery.handlers import StoppedBefore, caused_by, subscriber
from ledger.delivery.models import Delivery, Subscriber
from ledger.log import relay
from ledger.operations.imports import Tally, import_lines
from ledger.recorder import record
from tests.support.database import count_events, sql
from tests.support.delivery import deliver, skip_the_wait
from tests.support.facts import fact, order, post, thread


def place(event):
    return event.stored.aggregate_id, event.stored.aggregate_version


def collecting(name="test", event_types=("order.*",), **options):
    seen = []
    subscriber(name, event_types=event_types, **options)(lambda event: seen.append(place(event)))
    return seen


def test_handler_gets_only_its_types_once_each():
    seen = collecting(event_types=["post.*", "order.placed"])
    record(thread(), post(), order(), fact("order.paid", "o1"))
    deliver()
    deliver()
    assert seen == [("p1", 1), ("o1", 1)]


def test_handler_that_starts_now_gets_what_was_sealed_before_the_first_worker():
    seen = collecting()
    record(order())
    relay.seal()
    deliver()
    assert seen == [("o1", 1)]


def test_dormant_handler_gets_nothing_from_before_the_event_that_wakes_it():
    seen = collecting(start="beginning", dormant_until="thread.created")
    record(order("a"))
    deliver()
    record(order("b"), thread(), order("c"))
    deliver()
    assert seen == [("c", 1)]


def test_handler_added_later_starts_now_at_the_beginning_or_at_a_position():
    record(order("a"), order("b"))
    relay.seal()
    now, beginning, second = collecting("n"), collecting("b", start="beginning"), collecting("p", start=1)
    record(order("c"))
    deliver()
    assert [[name for name, _ in seen] for seen in (now, beginning, second)] == [["c"], ["a", "b", "c"], ["b", "c"]]


@pytest.mark.parametrize("batch", [False, True])
def test_what_a_handler_records_carries_cause_correlation_and_actor(batch):
    def invoice_all(events):
        for event in events:
            with caused_by(event):
                record(fact("invoice.made", "i1"))

    handle = invoice_all if batch else lambda event: record(fact("invoice.made", "i1"))
    subscriber("billing", event_types=["order.*"], batch=batch)(handle)
    (receipt,) = record(order(actor_id="u7", correlation_id="checkout-1"))
    deliver()
    (made,) = [event.stored for event in reading.history("invoice", "i1")]
    assert (made.causation_id, made.correlation_id, made.actor_id) == (receipt.event_id, "checkout-1", "u7")
    assert made.recorded_by == "system:billing"


def test_failing_batch_holds_up_only_the_aggregate_at_fault_and_effects_happen_once():
    broken = {("o3", 2)}

    @subscriber("billing", event_types=["order.*"], batch=True)
    def invoice(events):
        for event in events:
            record(fact("invoice.made", event.stored.aggregate_id, {"for": event.stored.aggregate_version}))
            if place(event) in broken:
                raise ValueError("a member's text")

    def invoiced():
        return [[event.payload["for"] for event in reading.history("invoice", f"o{n}")] for n in range(5)]

    record(*(order(f"o{n}") for _ in range(4) for n in range(5)))
    deliver(failing=True)
    assert invoiced() == [[1, 2, 3, 4]] * 3 + [[1]] + [[1, 2, 3, 4]]
    assert Delivery.objects.get().last_error == "It raised ValueError."
    broken.clear()
    skip_the_wait()
    deliver()
    assert invoiced() == [[1, 2, 3, 4]] * 5


def test_batch_that_stops_early_commits_what_it_did_and_gets_the_rest_in_order():
    done = []

    @subscriber("billing", event_types=["order.*"], batch=True)
    def two_at_a_time(events):
        done.extend(map(place, events[:2]))
        return StoppedBefore(events[2]) if events[2:] else None

    record(*(order(f"o{n}") for _ in range(5) for n in range(3)))
    deliver()
    assert done == [(f"o{n}", version) for version in range(1, 6) for n in range(3)]
    assert Subscriber.objects.get(id="billing").delivered == 15


def test_batch_that_stops_before_its_first_event_has_failed():
    subscriber("stuck", event_types=["order.*"], batch=True)(lambda events: StoppedBefore(events[0]))
    record(order())
    deliver(failing=True)
    assert "not the first" in Delivery.objects.get().last_error


def test_handler_that_swallows_a_database_error_has_failed():
    @subscriber("careless", event_types=["order.*"])
    def careless(event):
        record(fact("invoice.made", "i1"))
        with suppress(DatabaseError):
            sql("SELECT 1 / 0")

    record(order())
    deliver(failing=True)
    assert (count_events("invoice.made"), Delivery.objects.get().status) == (0, "retrying")


def test_imported_events_reach_read_models_and_start_no_workflow():
    workflow, read_model = collecting("workflow"), collecting("read model", start="beginning")
    line = b'{"event_type":"order.placed","aggregate_type":"order","aggregate_id":"old","payload":{}}\n'
    import_lines(io.BytesIO(line), Tally(), source="the old forum")
    deliver()
    assert (workflow, read_model) == ([], [("old", 1)])


def test_rare_type_is_found_among_many_others():
    seen = collecting(event_types=["refund.*"])
    for number in range(3):
        record(*(order(f"o{n}") for n in range(999)), fact("refund.made", f"r{number}"))
    deliver()
    assert seen == [("r0", 1), ("r1", 1), ("r2", 1)]
