import pytest

from ledger import errors
from ledger.erasure import destroy_keys
from ledger.events import WriteDenied
from ledger.models import DataKey
from ledger.recorder import WorkflowEvent, operation_key, record
from tests.support.database import count_events
from tests.support.facts import order, post


@pytest.mark.parametrize("make", [order, post])
def test_repeat_gives_the_first_receipt_before_the_version_is_checked(make):
    (first,) = record(make(idempotency_key="k", expected_version=0))
    (second,) = record(make(idempotency_key="k", expected_version=0))
    assert (first.repeated, second.repeated) == (False, True)
    assert second.document() == first.document()
    assert count_events() == 1


@pytest.mark.parametrize(
    "change",
    [
        {"order_id": "o2"},
        {"payload": {"n": 2}},
        {"payload": {"n": True}},
        {"actor_id": "u2"},
        {"actor_id": None},
        {"occurred_at": "2020-01-01T00:00:00Z"},
        {"correlation_id": "c"},
        {"metadata": {"ip": "other"}},
        {"metadata": None},
        {"subject_id": "u2"},
        {"subject_id": None},
    ],
)
@pytest.mark.parametrize("together", [False, True], ids=["later", "in one batch"])
def test_same_key_with_another_request_is_a_conflict(change, together):
    request = {"payload": {"n": 1}, "actor_id": "u1", "metadata": {"ip": "one"}, "idempotency_key": "k"}
    events = [order(**request), order(**request | change)]
    if not together:
        record(events.pop(0))
    with pytest.raises(errors.IdempotencyConflict):
        record(*events)


def test_other_spellings_of_one_request_are_a_repeat():
    record(order(7, {"a": 1, "b": 1e16}, occurred_at="2020-01-01T02:00:00+02:00", idempotency_key="k"))
    assert record(order("7", {"b": 1e16, "a": 1}, occurred_at="2020-01-01 00:00:00.000Z", idempotency_key="k"))[
        0
    ].repeated


def test_batch_may_mix_repeats_with_new_events():
    (first,) = record(order(idempotency_key="a"))
    receipts = record(order(idempotency_key="b"), order(idempotency_key="a"), order(idempotency_key="b"))
    assert [receipt.event_id for receipt in receipts[1:]] == [first.event_id, receipts[0].event_id]
    assert count_events() == 2


def test_personal_text_is_compared_until_it_is_erased_and_cannot_be_guessed_after():
    (first,) = record(post(body="The secret", idempotency_key="k", metadata={"ip": "one"}))
    with pytest.raises(errors.IdempotencyConflict):
        record(post(body="A guess", idempotency_key="k", metadata={"ip": "one"}))
    destroy_keys(list(DataKey.objects.values_list("key_id", flat=True)), cause="test")
    for body in ("The secret", "A guess"):
        assert record(post(body=body, idempotency_key="k", metadata={"ip": body}))[0].event_id == first.event_id
    with pytest.raises(errors.IdempotencyConflict):
        record(post(thread_id="other", idempotency_key="k"))


def test_caller_cannot_occupy_a_workflows_key():
    record(order(idempotency_key="ledger.denied:1"))
    step = WorkflowEvent("1", WriteDenied("g", "r", "t", "a", "i"), idempotency_key="ledger.denied:1")
    assert [record(step)[0].repeated for _ in range(2)] == [False, True]


def test_operation_key_tells_its_parts_apart():
    assert len({operation_key("op", *parts) for parts in [("ab", "c"), ("a", "bc"), ("abc",), ("ab", "c", None)]}) == 4
    assert operation_key("op", "ab", 1) == operation_key("op", "ab", 1)
