from datetime import timedelta
from threading import Event

import pytest
from django.db import transaction
from django.utils import timezone

from ledger import broker
from ledger.errors import Denied
from ledger.recorder import record
from ledger.runtime import context
from moderation import tasks
from moderation.services import actions, suspensions
from tests.support import uploads
from tests.support.accounts import refusal
from tests.support.background import drift, in_thread, wait_for, wait_until_blocked
from tests.support.database import count_events
from tests.support.facts import edit, fact, post, thread
from tests.support.moderating import done, event_types


def days_ago(days):
    return timezone.now() - timedelta(days=days)


def suspended_between(start, end):
    with context.as_of(days_ago(start)):
        return suspensions.suspend(user_id="u1", reason="Adverts", valid_to=days_ago(end))


def gate_against(event):
    try:
        record(event)
    except Denied as denial:
        return denial.details["gate"]


def test_suspended_member_cannot_write_but_others_can_edit_their_posts(desk):
    desk.suspend()
    theirs = (post("p2"), post("p2", actor_id=None), thread("t2"), edit(actor_id="u1"))
    assert [gate_against(event) for event in theirs] == ["suspended_member"] * 4
    assert count_events("ledger.denied") == 4
    record(edit(actor_id="u2"), post("p2", author="u2"))


def test_status_follows_from_all_of_a_members_suspensions(desk):
    both = desk.suspend(), desk.suspend(valid_to="2999-01-01")
    for suspension, still in zip(both, (True, False), strict=True):
        assert done(desk.ann.post(f"suspensions/{suspension['id']}/revoke/", {"reason": "x"}))["status"] == "revoked"
        assert desk.state("user", "u1")["suspended"] is still
    record(post("p2"))
    assert refusal(desk.ann.post(f"suspensions/{both[0]['id']}/revoke/", {"reason": "x"}))[0] == 409


def test_timed_suspension_stops_counting_with_no_worker(desk):
    suspension = suspended_between(5, 2)
    assert desk.read(f"suspensions/{suspension.id}/")["status"] == "expired"
    assert desk.state("suspension", suspension.id)["status"] == "expired"
    assert [len(desk.read("suspensions/", status=status)) for status in ("active", "expired", "revoked")] == [0, 1, 0]
    assert desk.state("user", "u1")["suspended"] is False
    record(post("p2"))
    assert count_events("user.suspension_expired") == 0


def test_gate_judges_a_post_at_its_own_time(desk):
    suspension = suspended_between(5, 2)
    times = (days_ago(6), suspension.valid_from, days_ago(3), suspension.valid_to)
    denied = [bool(gate_against(post(f"old{n}", occurred_at=moment))) for n, moment in enumerate(times)]
    assert denied == [False, True, True, False]


def test_locked_thread_takes_no_posts_from_the_time_that_it_was_locked(desk):
    record(thread("t3", occurred_at=days_ago(10)))
    for days, action in ((8, "lock"), (7, "lock"), (6, "unlock"), (4, "lock")):
        with context.as_of(days_ago(days)):
            actions.take_action(action=action, target_type="thread", target_id="t3", reason="Heated")
    gates = [gate_against(post(f"old{days}", thread_id="t3", occurred_at=days_ago(days))) for days in (9, 6.5, 5, 0)]
    assert gates == [None, "locked_thread", None, "locked_thread"]
    record(post("elsewhere", thread_id="t2"))
    assert drift() == []


@pytest.mark.parametrize(
    ("sanction", "gate"),
    [
        (lambda: suspensions.suspend(user_id="u1", reason="x"), "suspended_member"),
        (lambda: actions.take_action(action="lock", target_type="thread", target_id="t1", reason="x"), "locked_thread"),
    ],
)
def test_post_cannot_slip_past_a_sanction_that_has_yet_to_commit(desk, sanction, gate):
    taken = Event()
    late = in_thread(lambda: taken.wait() and gate_against(post("p2")))
    with transaction.atomic():
        sanction()
        taken.set()
        wait_until_blocked()
    assert late.result() == gate


def test_edit_of_anothers_post_cannot_slip_past_a_suspension_that_has_yet_to_commit(desk):
    taken = Event()
    late = in_thread(lambda: taken.wait() and gate_against(edit("p1", actor_id="editor")))
    with transaction.atomic():
        suspensions.suspend(user_id="editor", reason="x")
        taken.set()
        wait_until_blocked()
    assert late.result() == "suspended_member"


def test_expiry_is_recorded_once_and_only_for_what_ran_out(desk):
    over = suspended_between(5, 2)
    desk.suspend(), desk.suspend(valid_to="2999-01-01")
    tasks.record_expired_suspensions(), tasks.record_expired_suspensions()
    assert event_types("suspension", over.id) == ["user.suspended", "user.suspension_expired"]
    assert count_events("user.suspension_expired") == 1


def test_celery_records_the_expiry(desk, processes):
    suspended_between(5, 2)
    assert tasks.record_expired_suspensions.name in broker.schedule
    processes.start("worker")
    tasks.record_expired_suspensions.delay()
    wait_for(lambda: count_events("user.suspension_expired") == 1)


@pytest.mark.parametrize("valid_to", ["2001-01-01", "2999-01-01T10:00:00", "soon", 5])
def test_suspension_needs_an_end_in_the_future_with_a_zone(desk, valid_to):
    answer = desk.ann.post("suspensions/", {"user_id": "u1", "reason": "x", "valid_to": valid_to})
    assert refusal(answer) == (400, "invalid", "valid_to")


def test_member_known_only_by_id_has_a_status_once_suspended(desk):
    assert desk.platform.get("entities/user/stranger/").status_code == 404
    suspension = desk.suspend("stranger")
    entity = done(desk.platform.get("entities/user/stranger/"))
    assert (entity["version"], {name for name, value in entity["state"].items() if value}) == (0, {"suspended"})
    done(desk.ann.post(f"suspensions/{suspension['id']}/revoke/", {"reason": "A mistake"}))
    assert desk.state("user", "stranger")["suspended"] is False


def test_suspended_member_cannot_post_by_another_date_edit_with_no_actor_or_upload(desk):
    desk.suspend(valid_to=days_ago(-7))
    assert gate_against(post("p2", occurred_at=days_ago(-30))) == "suspended_member"
    assert gate_against(edit()) == gate_against(fact("thread.updated", "t1", {"title": "New"})) == "suspended_member"
    assert gate_against(edit(actor_id="u2")) is None
    assert uploads.send(desk.platform, uploads.picture()).json()["gate"] == "suspended_member"
    assert uploads.stored_keys() == set()
