import pytest
from django.test import Client

from ledger import access
from ledger.identity import services
from ledger.identity.authority import MANAGE_STAFF, MANAGE_TOKENS
from tests.ledger.identity.steps import tables_holding
from tests.support.accounts import refusal, staff_with
from tests.support.background import drift
from tests.support.database import count_events
from tests.support.moderating import done, made


def test_token_is_shown_once_and_works_until_it_is_revoked(api):
    owner, body = api("owner"), {"name": "forum", "role": "platform", "expires_at": "2999-01-01"}
    token = made(owner.post("tokens/", body, key="k"))
    secret = token.pop("secret")
    assert done(owner.post("tokens/", body, key="k")) == done(owner.get(f"tokens/{token['id']}/")) == token
    assert not tables_holding(secret)
    forum = Client(headers={"Authorization": f"Bearer {secret}"})
    assert forum.get("/api/v1/events/").status_code == 200
    assert done(owner.post(f"tokens/{token['id']}/revoke/"))["status"] == "revoked"
    assert forum.get("/api/v1/events/").status_code == 401


def test_account_is_added_reset_given_roles_and_deactivated(api):
    def logs_in(password):
        return Client().login(username="ada", password=password)

    owner = api("owner")
    staff = made(owner.post("staff/", {"username": "ada", "roles": ["moderator"]}, key="k"))
    path = f"staff/{staff['id']}/"
    assert logs_in(staff["password"])
    assert "password" not in done(owner.get(path)) | done(owner.get("staff/"))["results"][0]
    assert logs_in(done(owner.post(f"{path}reset-password/"))["password"])
    assert not logs_in(staff["password"])
    done(owner.post(f"{path}grant-role/", {"role": "auditor"}))
    assert done(owner.post(f"{path}take-role/", {"role": "moderator"}))["roles"] == ["auditor"]
    statuses = [done(owner.post(f"{path}{step}/"))["status"] for step in ("deactivate", "reactivate")]
    assert statuses == ["deactivated", "active"]
    assert drift() == []


def test_role_is_defined_changed_and_retired(api):
    owner = api("owner")
    made(owner.post("roles/", {"name": "reader", "permissions": [access.READ_LOG]}))
    change = {"permissions": [access.VERIFY], "expected_version": 1}
    assert done(owner.post("roles/reader/change/", change))["permissions"] == [access.VERIFY]
    assert refusal(owner.post("roles/reader/change/", change))[:2] == (409, "version_conflict")
    assert [role["id"] for role in done(owner.get("roles/"))["results"]] == [*access.ROLES, "reader"]
    assert done(owner.post("roles/reader/retire/"))["status"] == "retired"
    assert done(owner.get("roles/owner/"))["permissions"] == sorted(access.permissions)


def test_nobody_gains_more_than_they_hold_and_the_last_owner_stays(api):
    services.define_role(name="delegate", permissions=[MANAGE_TOKENS, MANAGE_STAFF])
    delegate, last = api("delegate"), staff_with("owner")
    assert delegate.post("tokens/", {"name": "x", "role": "moderator"}).status_code == 403
    assert delegate.post("staff/", {"username": "x", "roles": ["owner"]}).status_code == 403
    assert delegate.post(f"staff/{last.id}/reset-password/").status_code == 403
    assert api("owner").post(f"staff/{last.id}/take-role/", {"role": "owner"}).status_code == 409


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("tokens/", {"name": "x", "role": "king"}, "role"),
        ("tokens/", {"name": "x", "role": "platform", "expires_at": "2001-01-01"}, "expires_at"),
        ("roles/", {"name": "Two words", "permissions": []}, "name"),
        ("roles/", {"name": "reader", "permissions": ["everything"]}, "permissions"),
        ("staff/", {"username": "x" * 200}, "username"),
    ],
)
def test_bad_input_names_its_field_and_records_nothing(api, path, body, field):
    owner = api("owner")
    before = count_events()
    assert refusal(owner.post(path, body)) == (400, "invalid", field)
    assert count_events() == before
