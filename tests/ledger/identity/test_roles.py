import re
from html import unescape

import pytest
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.db import transaction

from ledger import access, entities
from ledger.errors import Invalid, InvalidTransition, UnrecordedWrite
from ledger.identity import services, tasks
from ledger.identity.models import Role, RoleBinding, Staff
from tests.ledger.identity.steps import command_url, empty_state_tables, list_command_url, recorded
from tests.support.accounts import staff_with
from tests.support.background import drift
from tests.support.database import sql


def groups():
    return {
        group.name: {f"{each.content_type.app_label}.{each.codename}" for each in group.permissions.select_related()}
        for group in Group.objects.all()
    }


def test_a_role_defined_in_the_admin_applies_to_staff_and_tokens_as_it_changes(admin_as, api):
    owner = admin_as("owner")
    owner.post(list_command_url("role", "define"), {"name": "reader", "permissions": [access.READ_LOG]})
    role, holders = Role.objects.get(), [admin_as("reader"), api("reader").client]
    assert [holder.get("/api/v1/log/key/").status_code for holder in holders] == [200, 200]
    assert owner.get(command_url(role, "change")).context["form"]["permissions"].value() == [access.READ_LOG]
    owner.post(command_url(role, "change"), {"permissions": [access.VERIFY], "version": 1})
    assert [holder.get("/api/v1/log/key/").status_code for holder in holders] == [403, 403]
    assert {event.stored.actor_id for event in recorded("role.defined") + recorded("role.changed")} == {owner.staff.id}
    assert drift() == []


def test_a_stale_form_does_not_undo_another_change(admin_as):
    role = services.define_role(name="reader", permissions=[access.READ_LOG, access.VERIFY])
    services.change_role(name="reader", permissions=[access.READ_LOG])
    response = admin_as("owner").post(command_url(role, "change"), {"permissions": role.permissions, "version": 1})
    assert "meanwhile" in response.text
    assert Role.objects.get().permissions == [access.READ_LOG]


def test_roles_add_up_and_are_granted_and_taken_in_the_admin(admin_as):
    owner, staff = admin_as("owner"), staff_with()
    owner.post(command_url(staff, "grant-role"), {"role": "operator"})
    owner.post(list_command_url("rolebinding", "grant-role"), {"staff_id": staff.id, "role": "platform"})
    assert entities.get(Staff, staff.id).has_perms([access.REPLAY, access.APPEND])
    assert "already has" in owner.post(command_url(staff, "grant-role"), {"role": "operator"}).text
    owner.post(command_url(RoleBinding.objects.get(role="operator"), "take-role"))
    assert entities.get(Staff, staff.id).roles == ["platform"]
    owner.post(command_url(staff, "grant-role"), {"role": "operator"})
    assert entities.get(Staff, staff.id).has_perm(access.REPLAY)
    assert drift() == []


@pytest.mark.parametrize("name", ["owner", "add", "taken", "", "Owner", "a b", "a:b", "x" * 51, "reader\n"])
def test_a_bad_or_taken_name_is_refused(name):
    services.define_role(name="taken", permissions=[])
    with pytest.raises((Invalid, InvalidTransition)) as refusal:
        services.define_role(name=name, permissions=[access.READ_LOG])
    assert refusal.value.field == "name"


def test_unknown_permissions_and_changes_of_built_in_roles_are_refused():
    with pytest.raises(Invalid, match="no permission"):
        services.define_role(name="reader", permissions=["ledger.fly"])
    with pytest.raises(InvalidTransition, match="built-in"):
        services.change_role(name="auditor", permissions=[access.REPLAY])


def test_a_role_is_retired_only_once_nothing_holds_it():
    services.define_role(name="reader", permissions=[access.READ_LOG])
    staff, (token, _) = staff_with("reader"), services.create_token(name="test", role="reader")
    for release in (
        lambda: services.take_role(staff_id=staff.id, role="reader"),
        lambda: services.revoke_token(token_id=token.id),
    ):
        with pytest.raises(InvalidTransition, match="in use"):
            services.retire_role(name="reader")
        release()
    services.retire_role(name="reader")
    assert "reader" not in groups()
    with pytest.raises(Invalid, match="no such role"):
        services.grant_role(staff_id=staff.id, role="reader")


def test_groups_mirror_the_roles_and_are_rebuilt_by_replay():
    services.define_role(name="reader", permissions=[access.READ_LOG, access.VERIFY])
    services.change_role(name="reader", permissions=[access.READ_LOG, "identity.view_member"])
    staff = staff_with("reader", "operator")
    expected = {"reader": {access.READ_LOG, "identity.view_member"}, "operator": access.held_by_role["operator"]}
    assert groups() == expected
    assert {group.name for group in staff.groups} == {"reader", "operator"}
    empty_state_tables()
    call_command("replay")
    assert groups() == expected


def test_a_group_changed_by_sql_grants_nothing_and_is_put_right():
    staff = staff_with("moderator")
    sql("INSERT INTO auth_group (name) VALUES ('stray')")
    everything = "SELECT g.id, p.id FROM auth_group g, auth_permission p ON CONFLICT DO NOTHING"
    sql(f"INSERT INTO auth_group_permissions (group_id, permission_id) {everything}")
    assert not entities.get(Staff, staff.id).has_perm("identity.view_token")
    tasks.sweep()
    assert groups() == access.held_by_role | {"stray": groups()["stray"]}


def test_writing_around_the_recorder_raises():
    staff_with("moderator")
    with pytest.raises(UnrecordedWrite), transaction.atomic():
        Staff.objects.get().save()


def test_role_form_names_the_permissions_that_open_the_operators_pages(admin_as):
    named = re.findall("“(.+?)”", unescape(admin_as("owner").get(list_command_url("role", "define")).text))
    services.define_role(name="ops", permissions=[name for name, text in access.permissions.items() if text in named])
    holder = admin_as("ops")
    for path in ("subscribers", "forks/fork", "backups", "archive", "keys", "jobs/job"):
        assert holder.get(f"/admin/{path}/").status_code == 200, path
