from base64 import b32decode
from threading import Barrier

import pytest
from django.contrib.auth import SESSION_KEY, authenticate
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django_otp.oath import TOTP
from websockets.exceptions import InvalidStatus

from ledger import entities
from ledger.identity import logins, services, totp, views
from ledger.identity.models import Staff
from ledger.keys import keyring
from tests.ledger.identity.steps import command_url, empty_state_tables, recorded, tables_holding
from tests.support.accounts import PASSWORD, staff_with
from tests.support.background import drift, in_thread
from tests.support.database import count_events
from tests.support.sockets import serving

PAGE = "/admin/account/two-step/"


class Authenticator:
    """It also sets the time that the server sees."""

    now = 1_800_000_000

    def code(self, steps=0):
        return f"{TOTP(b32decode(self.key), drift=steps).token():06}"

    def next_code(self):
        self.now += 30
        return self.code()


@pytest.fixture
def app(monkeypatch):
    app = Authenticator()
    monkeypatch.setattr("django_otp.oath.time", lambda: app.now)
    return app


@pytest.fixture
def enrolling(admin_as, app):
    client = admin_as("owner")
    app.key = client.get(PAGE).context["key"].replace(" ", "")
    return client


@pytest.fixture
def staff(enrolling, app):
    assert enrolling.post(PAGE, {"password": PASSWORD, "code": app.code()}).status_code == 302
    return entities.get(Staff, enrolling.staff.id)


def test_turning_it_on_takes_the_password_and_a_code(enrolling, app):
    assert "not your password" in enrolling.post(PAGE, {"password": "wrong", "code": app.code()}).text
    assert "code is wrong" in enrolling.post(PAGE, {"password": PASSWORD, "code": app.code(5)}).text
    assert count_events("identity.totp_enabled") == 0
    enrolling.post(PAGE, {"password": PASSWORD, "code": app.code()})
    assert count_events("identity.totp_enabled") == 1
    assert "key" not in enrolling.get(PAGE).context


def test_turning_it_on_ends_the_sessions_that_gave_no_code(enrolling, app, browser):
    earlier = browser()
    earlier.log_in(enrolling.staff)
    enrolling.post(PAGE, {"password": PASSWORD, "code": app.code()})
    assert not earlier.is_in
    assert enrolling.get("/admin/").status_code == 200


def test_no_session_is_authenticated_until_the_code_is_right(staff, app, browser):
    Session.objects.all().delete()
    visitor = browser()
    assert 'name="code"' in visitor.log_in(staff).text
    assert "code is wrong" in visitor.send_code(app.code(5)).text
    assert not visitor.is_in
    assert SESSION_KEY not in Session.objects.get().get_decoded()
    assert count_events("identity.logged_in") == 0
    half_way = visitor.session.session_key
    assert visitor.send_code(app.next_code()).status_code == 302
    assert visitor.is_in
    assert visitor.session.session_key != half_way
    assert [event.payload["reason"] for event in recorded("identity.login_failed")] == ["wrong_code"]
    assert recorded("identity.logged_in")[0].payload["with_code"]


def test_neither_factor_is_enough_alone(staff, app, browser):
    assert authenticate(username=staff.username, password=PASSWORD) is None
    visitor = browser()
    visitor.send_code(app.next_code())
    visitor.post("/admin/login/", {"username": staff.username, "password": "wrong", "code": app.code()})
    assert not visitor.is_in


@pytest.mark.parametrize("change", ["time", "password", "deactivation"])
def test_a_half_done_login_runs_out(staff, app, browser, monkeypatch, change):
    staff_with("owner")
    if change == "time":
        monkeypatch.setattr(views, "CODE_SECONDS", 0)
    visitor = browser()
    visitor.log_in(staff)
    if change == "password":
        services.reset_password(staff_id=staff.id, password="another generated password")
    elif change == "deactivation":
        services.deactivate_staff(staff_id=staff.id)
    assert "Start again" in visitor.get(visitor.send_code(app.next_code()).url).text
    assert not visitor.is_in


def test_a_code_works_once_even_when_sent_twice_together(staff, app):
    assert not totp.use_code(entities.get(Staff, staff.id), app.code())
    code, together = app.next_code(), Barrier(2)

    def use():
        own = entities.get(Staff, staff.id)
        assert own.secret.totp_key
        together.wait()
        return totp.use_code(own, code)

    assert sorted(each.result() for each in [in_thread(use), in_thread(use)]) == [False, True]


def test_codes_may_be_spaced_and_one_step_off(staff, app):
    app.now += 300
    for wrong in ("", "abcdef", "²" * 6, "9" * 5000, app.code(-2), app.code(2)):
        assert not totp.use_code(staff, wrong)
    assert totp.use_code(staff, " ".join(app.code(-1)))


def test_giving_the_password_again_buys_no_more_guesses_at_the_code(staff, app, browser):
    for _ in range(logins.GUESSES):
        visitor = browser()
        visitor.log_in(staff)
        visitor.send_code(app.code(5))
    assert visitor.send_code(app.next_code()).status_code == 429


def test_the_key_is_nowhere_in_the_clear(staff, app):
    assert tables_holding(app.key) == tables_holding(b32decode(app.key).hex()) == []
    assert tables_holding(staff.secret.totp_key) == ["identity_staffsecret"]


def test_it_holds_while_the_state_is_emptied_and_after_the_replay(staff, app, browser):
    empty_state_tables()
    for _ in range(2):
        visitor = browser()
        visitor.log_in(staff)
        assert not visitor.is_in
        visitor.send_code(app.next_code())
        assert visitor.is_in
        call_command("replay")
    assert Staff.objects.get().totp_enabled
    assert drift() == []


def test_the_websocket_takes_no_cookie_until_the_code_is_right(staff, app, browser):
    visitor = browser()
    visitor.log_in(staff)
    with serving() as open_socket:
        with pytest.raises(InvalidStatus, match="401"):
            open_socket(visitor)
        visitor.send_code(app.next_code())
        assert open_socket(visitor).subscribe("moderation")[-1]["type"] == "subscribed"


def test_it_holds_once_the_master_key_is_rotated_and_the_old_one_is_gone(staff, app, browser):
    call_command("keys", "rotate", "master")
    newest, _ = keyring.MASTER.read().split()
    keyring.MASTER.write(newest)
    visitor = browser()
    visitor.log_in(staff)
    visitor.send_code(app.next_code())
    assert visitor.is_in


def test_turning_it_off_takes_a_code(staff, enrolling, app, browser):
    assert "code is wrong" in enrolling.post(PAGE, {"password": PASSWORD, "code": app.code(5)}).text
    assert "Your account" in enrolling.post(command_url(staff, "reset-totp")).context["form"].errors["__all__"][0]
    assert count_events("identity.totp_disabled") == 0
    enrolling.post(PAGE, {"password": PASSWORD, "code": app.next_code()})
    assert browser().log_in(staff).status_code == 302


def test_an_owner_turns_it_off_for_somebody_who_lost_their_authenticator(staff, admin_as, browser):
    other = admin_as("owner")
    other.post(command_url(staff, "reset-totp"))
    assert browser().log_in(staff).status_code == 302
    assert recorded("identity.totp_disabled")[0].stored.actor_id == other.staff.id


def test_the_command_line_lets_a_locked_out_owner_back_in(staff, browser, capsys):
    for number in range(logins.GUESSES_PER_ADDRESS + 1):
        browser().log_in(staff if number < logins.GUESSES else f"name{number}", "wrong")
    for flags, status in (((), 200), (("--totp",), 302)):
        call_command("reset_login", staff.username, *flags)
        password = capsys.readouterr().out.split("Password: ")[1].split()[0]
        response = browser().log_in(staff, password)
        assert (response.status_code, 'name="code"' in response.text) == (status, not flags)
    assert {event.stored.recorded_by for event in recorded("identity.password_reset")} == {"system:cli"}
