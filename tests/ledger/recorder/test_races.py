from threading import Barrier, Event

import pytest
from django.db import transaction

from ledger import errors
from ledger.db import locks
from ledger.erasure import close_member, destroy_keys
from ledger.log import relay
from ledger.models import DataKey
from ledger.recorder import record
from moderation.content.models import Post
from tests.support.background import drift, in_thread, verify, wait_until_blocked
from tests.support.database import count_events, sql
from tests.support.facts import edit, order, post


def all_at_once(*works):
    """Each work's result, or the class of its refusal."""
    barrier = Barrier(len(works))

    def released(work):
        barrier.wait()
        return work()

    futures = [in_thread(lambda work=work: released(work)) for work in works]
    return [type(future.exception(60)) if future.exception(60) else future.result() for future in futures]


@pytest.mark.parametrize("make", [order, post])
def test_one_of_many_creators_wins(make):
    results = all_at_once(*[lambda: record(make(expected_version=0))] * 6)
    assert results.count(errors.VersionConflict) == 5
    assert count_events() == 1


@pytest.mark.parametrize(
    "events", [[order(idempotency_key="a")], [post(idempotency_key="a"), order(idempotency_key="b")]]
)
def test_racing_repeats_record_once_and_share_the_receipt(events):
    results = all_at_once(*[lambda: [receipt.event_id for receipt in record(*events)]] * 6)
    assert results == [results[0]] * 6
    assert count_events() == len(events)


def test_keyed_batch_that_loses_the_race_to_create_an_aggregate_succeeds(api):
    platform = api("platform")
    event = {"event_type": "order.placed", "aggregate_type": "order", "payload": {}, "subject_id": "u1"}
    batch = [event | {"aggregate_id": name} for name in ("o1", "o2")]
    with transaction.atomic():
        record(order("o1"))
        loser = in_thread(lambda: platform.post("events/", batch, key="k"))
        wait_until_blocked()
    assert loser.result(30).status_code == 201
    assert platform.post("events/", batch, key="k").json() == loser.result().json()


def test_batches_over_the_same_aggregates_in_any_order_all_succeed():
    def write(names):
        return lambda: sum(len(record(*map(order, names))) + len(record(order(names[0]))) for _ in range(15))

    assert all_at_once(write("abcd"), write("dcba"), write("cadb"), write("bdac")) == [75] * 4
    assert relay.seal() == 300
    assert verify()["ok"]


def test_writer_does_not_wait_for_an_open_write_to_another_aggregate():
    with transaction.atomic():
        record(post("p1"), order("o1", idempotency_key="a"))
        in_thread(lambda: record(post("p2")) + record(order("o2", idempotency_key="b"))).result(30)
        assert in_thread(relay.seal).result(30) == 2


def test_lock_timeout_is_a_retryable_refusal():
    def impatient():
        sql("SET lock_timeout = '50ms'")
        record(order())

    record(order())
    with transaction.atomic():
        record(order())
        assert isinstance(in_thread(impatient).exception(30), errors.Unavailable)


def test_receipt_is_not_signed_when_a_caught_timeout_spoils_the_transaction():
    def carry_on():
        sql("SET lock_timeout = '50ms'")
        with transaction.atomic():
            (receipt,) = record(order("o2"))
            with pytest.raises(errors.Unavailable):
                record(order())
        return receipt

    with transaction.atomic():
        record(order())
        lost = in_thread(carry_on).result(30)
    assert count_events() == 1
    with pytest.raises(errors.InvalidTransition):
        lost.document()


def test_write_that_waits_for_an_erasure_is_denied_without_a_deadlock():
    record(post())
    with transaction.atomic():
        close_member("u1", cause="test")
        writing = in_thread(lambda: record(edit()))
        wait_until_blocked()
        sql("SET LOCAL lock_timeout = '500ms'")
        destroy_keys(list(DataKey.objects.values_list("key_id", flat=True)), cause="test")
    assert isinstance(writing.exception(30), errors.Denied)
    assert Post.objects.get().body is None
    assert drift() == []


@pytest.mark.parametrize("guard", [locks.member("u1"), locks.thread("t1")])
def test_exclusive_lock_waits_for_a_write_that_stores_text(guard):
    taken = Event()

    @transaction.atomic
    def exclude():
        locks.exclusive([guard])
        taken.set()

    with transaction.atomic():
        record(post())
        excluding = in_thread(exclude)
        wait_until_blocked()
        assert not taken.is_set()
    excluding.result(30)


@pytest.mark.parametrize("isolation", ["REPEATABLE READ", "SERIALIZABLE"])
def test_transaction_that_cannot_see_an_erasure_stores_no_text(isolation):
    with transaction.atomic():
        sql(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
        record(order())
        in_thread(lambda: close_member("u1", cause="test")).result(10)
        with pytest.raises(errors.Misconfigured, match="READ COMMITTED"):
            record(post())
    assert (count_events("order.placed"), Post.objects.count()) == (1, 0)


@pytest.mark.parametrize("event", [order(), post()])
def test_receipt_is_not_signed_before_a_commit_by_hand(event):
    def by_hand():
        transaction.set_autocommit(False)
        (lost,) = record(event)
        transaction.rollback()
        (kept,) = record(event)
        with pytest.raises(errors.InvalidTransition):
            kept.document()
        transaction.commit()
        with pytest.raises(errors.InvalidTransition):
            lost.document()
        return kept.signature

    assert in_thread(by_hand).result(30)
