from threading import Event

import pytest
from django.db import transaction

from ledger import access
from ledger.errors import Forbidden, InvalidTransition, LedgerError
from ledger.identity import services
from ledger.identity.authority import DEFINE_ROLES, GRANT_ROLES, MANAGE_STAFF, MANAGE_TOKENS
from ledger.identity.models import RoleBinding, Staff, StaffSecret
from tests.ledger.identity.steps import acting_as, delegate
from tests.support.accounts import PASSWORD, staff_with
from tests.support.background import in_thread, wait_until_blocked
from tests.support.database import count_events

MANAGING = (MANAGE_STAFF, GRANT_ROLES, DEFINE_ROLES, MANAGE_TOKENS)


def former(role):
    return services.deactivate_staff(staff_id=staff_with(role).id)


def new_token(role):
    return services.create_token(name="test", role=role)[0]


# Each takes a role, prepares what it needs, and gives a service with its arguments.
ACTS = {
    "create": lambda role: (services.create_staff, {"username": "new", "password": PASSWORD, "roles": [role]}),
    "grant": lambda role: (services.grant_role, {"staff_id": staff_with().id, "role": role}),
    "take": lambda role: (services.take_role, {"staff_id": staff_with(role).id, "role": role}),
    "issue": lambda role: (services.create_token, {"name": "test", "role": role}),
    "revoke": lambda role: (services.revoke_token, {"token_id": new_token(role).id}),
    "reset": lambda role: (services.reset_password, {"staff_id": staff_with(role).id, "password": PASSWORD}),
    "deactivate": lambda role: (services.deactivate_staff, {"staff_id": staff_with(role).id}),
    "reactivate": lambda role: (services.reactivate_staff, {"staff_id": former(role).id}),
}


@pytest.fixture
def lead():
    """May manage access, and holds a moderator's permissions."""
    return delegate(*MANAGING, *access.held_by_role["moderator"])


def refused(caller, service, **arguments):
    before = count_events()
    with acting_as(caller), pytest.raises(Forbidden):
        service(**arguments)
    return count_events() == before


@pytest.mark.parametrize("act", ACTS)
def test_nobody_grants_or_takes_over_more_than_they_hold(lead, act):
    service, arguments = ACTS[act]("operator")
    assert refused(lead, service, **arguments)
    service, arguments = ACTS[act]("moderator")
    assert refused(staff_with("moderator"), service, **arguments)
    before = count_events()
    with acting_as(lead):
        service(**arguments)
    assert count_events() > before


def test_a_second_factor_is_not_removed_by_somebody_who_holds_less(lead):
    assert refused(lead, services.reset_totp, staff_id=staff_with("operator").id)


def test_a_token_grants_no_more_than_its_role(lead):
    assert refused(new_token("delegate"), services.create_token, name="more", role="operator")


def test_a_role_gains_nothing_that_its_editor_lacks(lead):
    assert refused(lead, services.define_role, name="more", permissions=[access.REPLAY])
    assert refused(lead, services.change_role, name="delegate", permissions=[*MANAGING, access.REPLAY])


def test_a_stronger_role_cannot_be_changed_or_retired(lead):
    services.define_role(name="stronger", permissions=[access.REPLAY])
    assert refused(lead, services.change_role, name="stronger", permissions=[access.READ_LOG])
    assert refused(lead, services.retire_role, name="stronger")


def test_every_permission_together_is_still_not_the_owner_role():
    almost = delegate(*access.permissions)
    assert refused(almost, services.grant_role, staff_id=almost.id, role="owner")
    assert refused(almost, services.reset_password, staff_id=staff_with("owner").id, password=PASSWORD)


def test_adding_an_account_with_roles_takes_the_permission_to_grant_them():
    clerk = delegate(MANAGE_STAFF)
    assert refused(clerk, services.create_staff, username="new", password=PASSWORD, roles=["delegate"])


def test_an_open_session_cannot_reset_its_own_password():
    owner = staff_with("owner")
    assert refused(owner, services.reset_password, staff_id=owner.id, password=PASSWORD)


def take_owner(staff):
    services.take_role(staff_id=staff.id, role="owner")


def deactivate(staff):
    services.deactivate_staff(staff_id=staff.id)


def owners():
    bound = RoleBinding.objects.filter(role="owner", active=True).values("staff_id")
    return Staff.objects.filter(id__in=bound, is_active=True).count()


@pytest.mark.parametrize("remove", [take_owner, deactivate])
def test_the_last_owner_who_can_log_in_cannot_be_removed(remove):
    owner = staff_with("owner")
    former("owner")
    new_token("owner")
    StaffSecret.objects.filter(staff_id=staff_with("owner").id).delete()
    with pytest.raises(InvalidTransition, match="last owner"):
        remove(owner)
    staff_with("owner")
    remove(owner)


def race(first, second, *, waits=True):
    """The second starts while the first is done but not committed. Gives the second's refusal."""
    done, commit = Event(), Event()

    def slowly():
        with transaction.atomic():
            first()
            done.set()
            commit.wait(30)

    ahead = in_thread(slowly)
    assert done.wait(30)
    behind = in_thread(second)
    wait_until_blocked() if waits else behind.exception()
    commit.set()
    ahead.result()
    return behind.exception()


@pytest.mark.parametrize("first", [take_owner, deactivate])
@pytest.mark.parametrize("second", [take_owner, deactivate])
def test_two_owners_removed_at_once_leave_one(first, second):
    one, other = staff_with("owner"), staff_with("owner")
    assert isinstance(race(lambda: first(one), lambda: second(other)), LedgerError)
    assert owners() == 1


def test_without_the_lock_that_race_leaves_no_owner(monkeypatch):
    one, other = staff_with("owner"), staff_with("owner")
    monkeypatch.setattr("ledger.db.locks.serialize", lambda name: None)
    assert race(lambda: deactivate(one), lambda: deactivate(other), waits=False) is None
    assert owners() == 0


def test_a_role_that_is_being_taken_away_can_no_longer_be_used():
    staff_with("owner")
    leaving = staff_with("owner")

    def keep_a_way_in():
        with acting_as(leaving):
            new_token("owner")

    assert isinstance(race(lambda: take_owner(leaving), keep_a_way_in), Forbidden)
