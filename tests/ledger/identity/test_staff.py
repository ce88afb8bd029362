import pytest
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command

from ledger import entities
from ledger.errors import Denied, Invalid, InvalidTransition
from ledger.identity import accounts, logins, services
from ledger.identity.models import Staff, StaffSecret
from ledger.log import relay
from tests.ledger.identity.steps import command_url, empty_state_tables, list_command_url, recorded, tables_holding
from tests.support.accounts import PASSWORD, staff_with
from tests.support.background import drift, run_jobs, verify
from tests.support.database import count_events
from tests.support.privacy import erased, hold

NEW = "another generated password"


def test_an_added_account_logs_in_with_the_password_that_was_shown_once(admin_as, browser):
    owner = admin_as("owner")
    response = owner.post(list_command_url("staff", "add"), {"username": "New Hire", "roles": ["moderator"]})
    assert "no-store" in response["Cache-Control"]
    password = response.context["secret"]
    assert browser().log_in("new hire", password).status_code == 302
    assert tables_holding(password) == []
    assert accounts.get("New Hire").roles == ["moderator"]
    assert recorded("identity.staff_created")[-1].stored.actor_id == owner.staff.id


@pytest.mark.parametrize(
    ("username", "password", "field"),
    [
        ("ANN", PASSWORD, "username"),
        (" \uff41nn ", PASSWORD, "username"),
        ("", PASSWORD, "username"),
        ("a\u200bnn", PASSWORD, "username"),
        ("x" * 151, PASSWORD, "username"),
        ("bob", "short", "password"),
    ],
)
def test_a_taken_name_or_a_weak_password_is_refused_even_with_the_table_empty(username, password, field):
    services.create_staff(username="ann", password=PASSWORD, roles=[])
    empty_state_tables()
    with pytest.raises((Invalid, InvalidTransition)) as refusal:
        services.create_staff(username=username, password=password, roles=[])
    assert refusal.value.field == field
    assert count_events() == StaffSecret.objects.count() == 1


def test_the_first_owner_is_made_once_even_if_the_state_is_emptied():
    assert services.create_first_owner()[0] == "owner"
    assert services.create_first_owner() is None
    empty_state_tables()
    assert services.create_first_owner() is None


def test_deactivation_ends_sessions_for_good(admin_as, browser):
    owner, staff, visitor = admin_as("owner"), staff_with("moderator"), browser()
    visitor.log_in(staff)
    owner.post(command_url(staff, "deactivate"))
    assert browser().log_in(staff).status_code == 200
    assert not entities.get(Staff, staff.id).has_perm("identity.view_member")
    owner.post(command_url(staff, "reactivate"))
    assert not visitor.is_in
    assert browser().log_in(staff).status_code == 302


def test_a_reset_ends_sessions_and_lifts_the_lockout(admin_as, browser):
    staff, visitor = staff_with("moderator"), browser()
    visitor.log_in(staff)
    for _ in range(logins.GUESSES + 1):
        browser().log_in(staff, "wrong")
    admin_as("owner").post(command_url(staff, "reset-password"), {"password": NEW})
    assert not visitor.is_in
    assert [browser().log_in(staff, password).status_code for password in (PASSWORD, NEW)] == [200, 302]


def test_erasure_leaves_no_name_secret_or_session_and_every_proof(admin_as, browser):
    owner, staff = admin_as("owner"), staff_with("moderator")
    browser().log_in(staff)
    owner.post(command_url(staff, "deactivate"))
    assert owner.post(command_url(staff, "erase")).status_code == 404
    assert erased("staff", staff.id).status == "completed"
    assert count_events("identity.staff_erased") == 1
    assert tables_holding(staff.username) == []
    assert StaffSecret.objects.get().staff_id == owner.staff.id
    assert Session.objects.count() == 1
    assert recorded("identity.staff_created")[-1].payload == {"username": None}
    assert entities.get(Staff, staff.id).roles == []
    assert "is erased" in owner.post(command_url(staff, "reactivate")).text
    relay.seal()
    assert verify()["ok"]
    assert drift() == []


def test_a_hold_blocks_the_erasure_of_an_account():
    staff = services.deactivate_staff(staff_id=staff_with().id)
    hold("staff", staff.id)
    assert (erased("staff", staff.id).status, entities.get(Staff, staff.id).username) == ("held", staff.username)


def test_a_deletion_request_erases_an_account_that_cannot_come_back_meanwhile(api):
    staff = services.deactivate_staff(staff_id=staff_with("moderator").id)
    request = api("privacy_officer").post("privacy/deletions/", {"resource_type": "staff", "resource_id": staff.id})
    with pytest.raises(Denied):
        services.reactivate_staff(staff_id=staff.id)
    api("privacy_officer").post(f"privacy/deletions/{request.json()['id']}/approve/")
    run_jobs()
    assert tables_holding(staff.username) == []
    assert not StaffSecret.objects.exists()


@pytest.fixture
def typed(monkeypatch):
    answers = []
    monkeypatch.setattr("ledger.identity.management.prompts.getpass", lambda question: answers.pop(0))
    return answers


def test_createsuperuser_and_changepassword_go_through_the_recorder(typed, browser):
    typed += [PASSWORD, PASSWORD, NEW, "a slip", NEW, NEW]
    call_command("createsuperuser", "--username", "root")
    assert accounts.get("root").roles == ["owner"]
    with pytest.raises(CommandError, match="differ"):
        call_command("changepassword", "root")
    call_command("changepassword", "root")
    assert browser().log_in("root", NEW).status_code == 302
    assert count_events("identity.password_reset") == 1


def test_createsuperuser_takes_djangos_variables(monkeypatch, browser):
    monkeypatch.setenv("DJANGO_SUPERUSER_USERNAME", "root")
    monkeypatch.setenv("DJANGO_SUPERUSER_PASSWORD", NEW)
    call_command("createsuperuser", "--noinput")
    assert browser().log_in("root", NEW).status_code == 302


@pytest.mark.parametrize("command", ["changepassword", "reset_login"])
def test_an_unknown_name_is_one_line(command):
    with pytest.raises(CommandError, match="No staff account"):
        call_command(command, "nobody")


def test_list_offers_to_show_all_only_when_it_is_filtered(admin_as):
    owner = admin_as("owner")
    assert "Show all" not in owner.get("/admin/identity/staff/").text
    assert "Show all" in owner.get("/admin/identity/staff/", {"q": "nobody"}).text
