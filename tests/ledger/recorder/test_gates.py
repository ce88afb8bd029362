import pytest
from django.db import transaction

from ledger import errors, gates, reading
from ledger.recorder import record
from tests.support.database import count_events, sql
from tests.support.facts import edit, member, order, post, reassign
from tests.support.moderating import Desk


@pytest.fixture
def deny():
    names = []

    def add(name, order, *event_types):
        names.append(name)
        gates.gate(name, order=order, event_types=event_types)(
            lambda drafts: ((draft, f"{name} says no") for draft in drafts)
        )

    yield add
    for name in names:
        gates.remove(name)


def denials():
    ids = sql("SELECT aggregate_id FROM ledger_events WHERE event_type = 'ledger.denied' ORDER BY event_id")
    return [event for (denial_id,) in ids for event in reading.history("ledger.denial", denial_id)]


def test_first_gate_in_order_denies_and_the_denial_omits_the_payload(deny):
    deny("late", 2, "post.*")
    deny("early", 1, "post.created")
    with pytest.raises(errors.Denied) as denied:
        record(order(), post(body="Unwanted"))
    assert (denied.value.details, denied.value.index) == ({"gate": "early"}, 1)
    (denial,) = denials()
    assert denial.stored.actor_id == "u1"
    assert denial.payload == {
        "gate": "early",
        "reason": "early says no",
        "proposed_event_type": "post.created",
        "proposed_aggregate_type": "post",
        "proposed_aggregate_id": "p1",
    }
    assert count_events() == 1


def test_denial_outlives_a_rollback_and_uses_up_no_key(deny):
    deny("closed", 1, "order.*", "ledger.*")
    for _ in range(2):
        with transaction.atomic():
            record(post())
            with pytest.raises(errors.Denied):
                record(order(idempotency_key="k"))
            transaction.set_rollback(True)
    assert [denial.stored.aggregate_version for denial in denials()] == [1, 1]
    assert count_events() == 2
    assert not record(post(idempotency_key="k"))[0].repeated


def test_repeat_of_an_accepted_request_passes_no_gate(deny):
    record(order(idempotency_key="k"))
    deny("closed", 1, "order.*")
    assert record(order(idempotency_key="k"))[0].repeated


def test_each_event_of_a_batch_is_judged_by_the_state_just_after_it():
    record(member("u1"), member("u2"), post("p1", author="u1"), post("p2", author="u2"))
    Desk().suspend("u1")
    with pytest.raises(errors.Denied, match="suspended"):
        record(edit("p1"), reassign("p1", to="u2"))
    assert len(record(edit("p2"), reassign("p2", to="u1"))) == 2
