from datetime import timedelta
from threading import Barrier

import httpx
import pytest
from django.contrib.auth import authenticate
from django.test import RequestFactory

from ledger import entities
from ledger.identity import logins, rate_limits, services, tasks
from ledger.identity.models import DailySalt, Staff
from tests.ledger.identity.steps import empty_state_tables, recorded, tables_holding
from tests.support.accounts import PASSWORD, staff_with
from tests.support.background import drift, in_thread
from tests.support.database import count_events, sql

NEW = "another generated password"


@pytest.fixture
def staff():
    return staff_with("moderator")


def test_a_login_a_failure_and_a_logout_are_recorded_on_aggregates_of_their_own(browser, staff):
    visitor = browser()
    assert visitor.log_in(staff, "wrong").status_code == 200
    assert not visitor.is_in
    assert visitor.log_in(staff).url == "/admin/"
    assert visitor.is_in
    visitor.post("/admin/logout/")
    assert not visitor.is_in
    events = recorded("identity.log%")
    assert [(event.stored.event_type, event.stored.actor_id, event.payload["staff_id"]) for event in events] == [
        ("identity.login_failed", None, staff.id),
        ("identity.logged_in", staff.id, staff.id),
        ("identity.logged_out", staff.id, staff.id),
    ]
    assert len({staff.id, *(event.stored.aggregate_id for event in events)}) == 4
    assert entities.get(Staff, staff.id).last_login is not None
    assert drift() == []


def test_no_address_or_typed_name_is_stored(browser, staff):
    visitor = browser("203.0.113.77")
    for _ in range(logins.GUESSES + 1):
        visitor.log_in("my-secret-typed-here")
    visitor.log_in(staff)
    assert count_events("rate_limit.blocked") == 1
    assert tables_holding("203.0.113.77") == tables_holding("my-secret-typed-here") == []
    assert tables_holding(staff.username) == ["identity_staff"]


def test_a_source_links_one_address_for_one_day_only(browser, staff):
    for address in ("192.0.2.1", "192.0.2.1", "192.0.2.2"):
        browser(address).log_in(staff)
    today = DailySalt.objects.get().day
    DailySalt.objects.update(day=today - timedelta(days=1))
    tasks.sweep()
    assert not DailySalt.objects.exists()
    browser("192.0.2.1").log_in(staff)
    first, again, other, next_day = (event.payload["source"] for event in recorded("identity.logged_in"))
    assert first == again
    assert len({first, other, next_day}) == 3


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("2001:db8::1", "2001:db8::2", True),
        ("2001:db8::1", "2001:db8:0:1::1", False),
        ("::ffff:192.0.2.1", "192.0.2.1", True),
    ],
)
def test_one_subscribers_addresses_count_as_one(one, other, same):
    visitors = {logins.Visitor.of(RequestFactory().get("/", REMOTE_ADDR=address)) for address in (one, other)}
    assert (len(visitors) == 1) == same


def test_repeated_failures_lock_the_name_out_for_a_while(browser, staff):
    for number in range(logins.GUESSES):
        browser(f"192.0.2.{number}").log_in(staff.username.upper(), "wrong")
    for _ in range(3):
        refusal = browser().log_in(staff)
        assert refusal.status_code == 429
    assert 0 < int(refusal["Retry-After"]) <= logins.WINDOW_SECONDS
    assert "Try again in 15 minutes" in refusal.text
    assert [event.payload["about_id"] for event in recorded("rate_limit.blocked")] == [staff.id]
    assert count_events("identity.login_failed") == logins.GUESSES
    sql("UPDATE identity_ratewindow SET ends_at = now()")
    assert browser().log_in(staff).status_code == 302


def test_the_answers_do_not_say_whether_a_name_exists(browser, staff):
    former = staff_with("moderator")
    services.deactivate_staff(staff_id=former.id)

    def answers(name, password):
        responses = [browser().log_in(name, password) for _ in range(logins.GUESSES + 1)]
        return [(response.status_code, response.context["form"].errors) for response in responses]

    assert answers(staff, "wrong") == answers("nobody", "wrong") == answers(former, PASSWORD)


def test_guesses_sent_together_do_not_pass_the_limit(browser, staff):
    together = Barrier(10)

    def guess():
        together.wait()
        return browser().log_in(staff, "wrong").status_code

    guesses = [in_thread(guess) for _ in range(10)]
    assert sorted(each.result() for each in guesses) == [200] * 5 + [429] * 5
    assert count_events("rate_limit.blocked") == 1


def test_failures_are_counted_across_processes(browser, staff, processes):
    for _ in range(logins.GUESSES):
        browser().log_in(staff, "wrong")
    with httpx.Client(base_url=processes.serve().url, trust_env=False) as client:
        token = client.get("/admin/login/").cookies["csrftoken"]
        form = {"username": staff.username, "password": PASSWORD, "csrfmiddlewaretoken": token}
        assert client.post("/admin/login/", data=form).status_code == 429


def test_a_stranger_cannot_lock_out_a_browser_that_has_logged_in_before(browser, staff):
    own = browser()
    own.log_in(staff)
    own.post("/admin/logout/")
    for _ in range(logins.GUESSES + 1):
        last = browser().log_in(staff, "wrong")
    assert last.status_code == 429
    assert own.log_in(staff).status_code == 302
    assert [own.log_in(staff, "wrong").status_code for _ in range(logins.GUESSES + 1)][-2:] == [200, 429]


def test_being_known_to_one_account_does_not_help_with_another(browser, staff):
    other, colleague = staff_with("owner"), browser()
    colleague.log_in(staff)
    for _ in range(logins.GUESSES):
        browser().log_in(other, "wrong")
    assert colleague.log_in(other).status_code == 429


def test_one_address_cannot_try_many_names_but_may_log_in_often(browser, staff, monkeypatch):
    monkeypatch.setattr(logins, "GUESSES_PER_ADDRESS", 3)
    assert {browser().log_in(staff).status_code for _ in range(logins.GUESSES + 2)} == {302}
    assert [browser().log_in(f"name{number}").status_code for number in range(4)] == [200, 200, 200, 429]
    assert browser("192.0.2.2").log_in(staff).status_code == 302


def test_made_up_names_and_addresses_cannot_fill_the_ledger_or_hide_a_real_failure(browser, staff, monkeypatch):
    monkeypatch.setattr(rate_limits, "STRANGERS_EVENTS_AN_HOUR", 4)
    before = count_events()
    for number in range(36):
        browser(f"192.0.2.{number}").log_in(f"name{number % 5}")
    assert count_events() == before + 4 + 1
    browser().log_in(staff, "wrong")
    assert recorded("identity.login_failed")[-1].payload["staff_id"] == staff.id


@pytest.mark.parametrize("name", ["", "a\0b", "x" * 5000, "<script>alert(1)</script>", "%", "\u202e"])
def test_odd_names_get_the_form_again(browser, name):
    response = browser().log_in(name)
    assert response.status_code == 200
    assert response.context["form"].errors
    assert "<script>alert" not in response.text


@pytest.mark.parametrize(("asked", "got"), [("/admin/events/", "/admin/events/"), ("https://example.org/", "/admin/")])
def test_a_login_goes_on_to_the_page_asked_for_on_this_site_only(browser, staff, asked, got):
    form = {"username": staff.username, "password": PASSWORD}
    assert browser().post(f"/admin/login/?next={asked}", form).url == got


def test_djangos_authenticate_is_counted_and_recorded_too(staff):
    assert authenticate(username=staff.username, password=PASSWORD) == staff
    for _ in range(logins.GUESSES):
        assert authenticate(username=staff.username, password="wrong") is None
    assert authenticate(username=staff.username, password=PASSWORD) is None
    assert count_events("identity.login_failed") == logins.GUESSES


def test_an_owner_can_log_in_to_replay_emptied_tables(browser):
    owner, visitor = staff_with("owner"), browser()
    empty_state_tables()
    visitor.log_in(owner)
    assert visitor.post("/api/v1/replays/", {}, "application/json").status_code == 202


def test_a_weaker_hash_is_replaced_at_login(browser, staff, monkeypatch):
    monkeypatch.setattr("django.contrib.auth.hashers.PBKDF2PasswordHasher.iterations", 2)
    visitor = browser()
    visitor.log_in(staff)
    assert visitor.is_in
    assert entities.get(Staff, staff.id).password.startswith("pbkdf2_sha256$2$")


def change_password(client, old=PASSWORD, new=NEW):
    return client.post("/admin/password_change/", {"old_password": old, "new_password1": new, "new_password2": new})


def test_the_password_form_is_recorded_and_ends_only_the_other_sessions(browser, staff):
    here, elsewhere = browser(), browser()
    here.log_in(staff)
    elsewhere.log_in(staff)
    assert here.get(change_password(here).url).status_code == 200
    assert (here.is_in, elsewhere.is_in) == (True, False)
    assert [event.stored.actor_id for event in recorded("identity.password_changed")] == [staff.id]
    assert [browser().log_in(staff, password).status_code for password in (PASSWORD, NEW)] == [200, 302]
    assert tables_holding("pbkdf2") == ["identity_staffsecret"]


def test_the_password_form_refuses_weak_passwords_and_counts_guesses(browser, staff):
    here = browser()
    here.log_in(staff)
    assert "too short" in change_password(here, new="short").text
    assert "not your password" in change_password(here, old="wrong").text
    assert [change_password(here, old="wrong").status_code for _ in range(logins.GUESSES)][-2:] == [200, 429]
    assert count_events("identity.password_changed") == 0
