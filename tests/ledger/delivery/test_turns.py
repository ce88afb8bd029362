from datetime import timedelta

import pytest
from django.conf import settings as defaults
from django.utils import timezone
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from ledger import reading
from ledger.delivery import handlers, retries, services, standing, tasks, turns
from ledger.delivery.handlers import subscriber
from ledger.delivery.models import Delivery, Subscriber
from ledger.errors import InvalidTransition
from ledger.log import relay
from ledger.recorder import record
from tests.support.background import in_thread
from tests.support.database import start_afresh, tamper
from tests.support.delivery import deliver, skip_the_wait
from tests.support.facts import fact, order

pytestmark = pytest.mark.usefixtures("held_retries")


class Killed(BaseException):
    """Leaves a turn as the death of its process would: with nothing written."""


def refuse(receiver, *places):
    receiver.answer = lambda data: 500 if (data["aggregate_id"], data["aggregate_version"]) in places else 204


def try_again(times=1):
    for _ in range(times):
        skip_the_wait()
        deliver(failing=True)


def acts(webhook):
    return [event.stored.event_type for event in reading.history("outbox.subscription", webhook.id)][1:]


@pytest.fixture
def dead_letter(settings, receiver, webhook):
    """Of a's version 2, with version 3 waiting behind it."""
    settings.MODLEDGER_DELIVERY_ATTEMPTS = 3
    refuse(receiver, ("a", 2))
    record(order("a"), order("a"), order("b"), order("a"), order("b"))
    try_again(5)
    return Delivery.objects.get()


def test_first_retry_is_within_five_seconds_and_the_last_after_a_day(monkeypatch):
    monkeypatch.undo()
    first = {retries.delay(1) for _ in range(50)}
    assert len(first) > 1
    assert max(first) < 5
    monkeypatch.setattr(retries.SystemRandom, "uniform", lambda self, least, most: least)
    assert sum(map(retries.delay, range(1, defaults.MODLEDGER_DELIVERY_ATTEMPTS))) > 24 * 3600


def test_dead_letter_holds_up_its_own_aggregate_only(receiver, dead_letter):
    record(order("a"), order("b"))
    try_again()
    assert receiver.places == [("a", 1), ("b", 1), ("b", 2), ("b", 3)]
    assert (dead_letter.status, dead_letter.attempts, len(receiver.requests)) == ("dead", 3, 4 + 3)
    ((_, lag, lag_seconds, retrying, dead),) = standing.standings()
    assert (lag, lag_seconds > 0, retrying, dead) == (3, True, 0, 1)


def test_retried_dead_letter_goes_first_and_the_act_is_recorded(receiver, webhook, dead_letter):
    refuse(receiver)
    services.retry_dead_letter(dead_letter_id=str(dead_letter.id))
    record(order("a"))
    deliver()
    assert receiver.places[3:] == [("a", 2), ("a", 3), ("a", 4)]
    assert (Delivery.objects.get().status, acts(webhook)) == ("delivered", ["outbox.dead_letter_retried"])
    assert standing.standings()[0][1:] == (0, 0, 0, 0)


def test_skipped_dead_letter_lets_the_rest_go_and_the_act_is_recorded(receiver, webhook, dead_letter):
    services.skip_dead_letter(dead_letter_id=str(dead_letter.id))
    deliver()
    assert receiver.places[3:] == [("a", 3)]
    assert (Delivery.objects.get().status, acts(webhook)) == ("skipped", ["outbox.dead_letter_skipped"])
    with pytest.raises(InvalidTransition):
        services.retry_dead_letter(dead_letter_id=str(dead_letter.id))


def test_only_long_finished_deliveries_are_pruned(receiver, dead_letter):
    long_ago = timezone.now() - timedelta(days=8)
    Delivery.objects.update(created_at=long_ago, dead_at=long_ago)
    tasks.prune_deliveries()
    services.skip_dead_letter(dead_letter_id=str(dead_letter.id))
    deliver()
    tasks.prune_deliveries()
    assert Delivery.objects.update(finished_at=long_ago) == 1
    tasks.prune_deliveries()
    assert not Delivery.objects.exists()


def test_rewind_sends_history_again_dead_letters_included(receiver, webhook, dead_letter):
    refuse(receiver)
    receiver.accepted.clear()
    services.rewind(subscriber_id=webhook.id)
    deliver()
    assert receiver.places == [("a", 1), ("a", 2), ("b", 1), ("a", 3), ("b", 2)]


def test_rewind_to_after_a_dead_letter_does_not_pass_it(receiver, webhook, dead_letter):
    services.rewind(subscriber_id=webhook.id, position=dead_letter.position + 1)
    deliver(failing=True)
    assert receiver.places[3:] == [("b", 1), ("b", 2)]


def test_handler_of_new_events_cannot_be_rewound():
    subscriber("mail", event_types=["*"])(lambda event: None)
    deliver()
    with pytest.raises(InvalidTransition):
        services.rewind(subscriber_id="mail")


@pytest.mark.parametrize(
    ("act", "expected"),
    [(services.pause, [1, 2]), (services.delete_subscription, [1, 2]), (services.rewind, [1, 2, 1, 2, 3])],
)
def test_operators_act_takes_effect_at_the_very_next_message(receiver, webhook, act, expected):
    def answer(data):
        if len(receiver.requests) == 2:
            in_thread(lambda: act(subscriber_id=webhook.id)).result()
        return 204

    receiver.answer = answer
    record(order(), order(), order())
    deliver()
    assert [version for _, version in receiver.places] == expected


def test_paused_subscriber_loses_nothing(receiver, webhook):
    services.pause(subscriber_id=webhook.id)
    record(order(), order())
    deliver()
    assert (receiver.places, standing.standings()[0].lag) == ([], 2)
    services.resume(subscriber_id=webhook.id)
    deliver()
    assert receiver.places == [("o1", 1), ("o1", 2)]


def test_worker_that_lost_its_lease_sends_nothing_more(monkeypatch, receiver, webhook):
    # A real lease takes far longer to run out.
    monkeypatch.setattr(turns, "SAVE_SECONDS", 0)

    def take_over():
        skip_the_wait()
        turns.take(webhook.id)

    receiver.answer = lambda data: (len(receiver.requests) == 1 and in_thread(take_over).result()) or 204
    record(order("a"), order("b"))
    deliver(failing=True)
    assert sorted(receiver.places) == [("a", 1), ("b", 1)]


def test_receiver_that_is_down_does_not_turn_the_backlog_into_retries(receiver, webhook):
    receiver.answer = lambda data: 503
    record(*(order(f"o{n}") for n in range(300)))
    deliver(failing=True)
    assert turns.DOWN_AFTER <= Delivery.objects.count() < 100
    receiver.answer = lambda data: 204
    try_again()
    assert len(set(receiver.places)) == len(receiver.places) == 300


def test_event_that_cannot_be_read_holds_up_only_its_aggregate(receiver, webhook):
    record(order("a"), order("lost"), order("b"))
    relay.seal()
    tamper("DELETE FROM ledger_events WHERE aggregate_id = 'lost'")
    deliver(failing=True)
    assert receiver.places == [("a", 1), ("b", 1)]
    assert "is missing" in Delivery.objects.get().last_error


@pytest.mark.parametrize("batch", [False, True])
def test_event_that_kills_every_worker_becomes_a_dead_letter(settings, batch):
    settings.MODLEDGER_DELIVERY_ATTEMPTS = 3

    @subscriber("billing", event_types=["order.*"], batch=batch)
    def invoice(given):
        for event in given if batch else [given]:
            record(fact("invoice.made", "i1", {"for": event.stored.aggregate_id}))
            if event.stored.aggregate_id == "poison":
                raise Killed

    record(order("a"), order("b"), order("poison"), order("c"))
    deaths = 0
    for _ in range(8):
        try:
            try_again()
        except Killed:
            deaths += 1
    letter = standing.dead_letters().get()
    assert (letter.aggregate_id, letter.attempts, deaths) == ("poison", 3, 3 + batch)
    assert sorted(event.payload["for"] for event in reading.history("invoice", "i1")) == ["a", "b", "c"]
    assert Subscriber.objects.get().lease is None


@examples(max_examples=15)
@given(
    rounds=st.lists(st.lists(st.sampled_from("abc"), max_size=6), min_size=1, max_size=4),
    fates=st.lists(st.sampled_from([None, None, ValueError, Killed]), max_size=20),
    batch=st.booleans(),
)
def test_effects_happen_once_and_in_order_whatever_fails(rounds, fates, batch):
    start_afresh()
    handlers.registered.clear()
    to_come = list(fates)

    @subscriber("billing", event_types=["order.*"], batch=batch)
    def invoice(given):
        for event in given if batch else [given]:
            record(fact("invoice.made", event.stored.aggregate_id, {"for": event.stored.aggregate_version}))
            if to_come and (fate := to_come.pop()):
                raise fate

    for names in [*rounds, *[[]] * (len(fates) + 1)]:
        record(*map(order, names))
        try:
            try_again()
        except Killed:
            continue
    for name in "abc":
        placed = sum(names.count(name) for names in rounds)
        assert [event.payload["for"] for event in reading.history("invoice", name)] == list(range(1, placed + 1))
