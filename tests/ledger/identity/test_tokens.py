from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from ledger import access
from ledger.admin.links import url_of
from ledger.errors import Forbidden, NotAuthenticated
from ledger.identity import services
from ledger.identity.models import Token
from ledger.runtime import context
from tests.ledger.identity.steps import command_url, empty_state_tables, list_command_url, tables_holding
from tests.support.accounts import staff_with

ISSUE = {"name": "forum", "role": "platform"}


def status_with(secret):
    return Client().get("/api/v1/log/key/", headers={"Authorization": f"Bearer {secret}"}).status_code


def test_a_token_is_shown_once_and_works_until_revoked(admin_as):
    owner = admin_as("owner")
    response = owner.post(list_command_url("token", "issue"), ISSUE)
    secret, token = response.context["secret"], Token.objects.get()
    assert secret in response.text
    assert "no-store" in response["Cache-Control"]
    assert secret not in owner.get(url_of(token)).text
    assert tables_holding(secret) == []
    assert token.issued_by == owner.staff.id
    assert status_with(secret) == 200
    owner.post(command_url(token, "revoke"))
    assert status_with(secret) == 401
    empty_state_tables()
    assert status_with(secret) == 401


def test_a_token_stops_at_its_expiry(monkeypatch):
    end = timezone.now() + timedelta(hours=1)
    _, secret = services.create_token(**ISSUE, expires_at=end)
    assert services.authenticate_token(secret.encode())
    monkeypatch.setattr(timezone, "now", lambda: end)
    with pytest.raises(NotAuthenticated):
        services.authenticate_token(secret.encode())


def test_an_expiry_in_the_past_is_refused(admin_as):
    form = ISSUE | {"expires_at": "2020-01-01T00:00"}
    assert "in the past" in admin_as("owner").post(list_command_url("token", "issue"), form).text
    with pytest.raises(CommandError, match="in the past"):
        call_command("create_token", "forum", "--role", "platform", "--expires", "2020-01-01")
    assert not Token.objects.exists()


@pytest.mark.parametrize(("role", "statements"), [("platform", 1), ("writer", 2)])
def test_token_takes_one_statement_and_a_defined_role_one_more(role, statements):
    services.define_role(name="writer", permissions=[access.APPEND])
    _, secret = services.create_token(name="test", role=role)
    with CaptureQueriesContext(connection) as queries:
        token = services.authenticate_token(secret.encode())
        assert (token.has_perm(access.APPEND), token.has_perm(access.REPLAY)) == (True, False)
    assert len(queries) == statements


def test_a_token_of_a_defined_role_works_while_the_state_is_emptied():
    services.define_role(name="reader", permissions=[access.READ_LOG])
    _, secret = services.create_token(name="test", role="reader")
    empty_state_tables()
    assert status_with(secret) == 200


def issued(issuer, role):
    with context.acting(recorded_by=issuer.id, actor_id=issuer.id):
        return services.create_token(name=f"for {role}", role=role)[0]


def working():
    return set(Token.objects.filter(revoked=False).values_list("id", flat=True))


def test_deactivation_revokes_the_accounts_tokens_and_lists_the_platforms(api, admin_as):
    owner, colleague, leaver = api("owner"), admin_as("owner"), staff_with("owner")
    own, forum = issued(leaver, "owner"), issued(leaver, "platform")
    issued(own, "moderator")
    answer = owner.post(f"staff/{leaver.id}/deactivate/").json()
    assert working() == {owner.token.id, forum.id}
    assert answer["tokens_to_replace"] == [forum.id]
    assert "for platform" in colleague.get(url_of(leaver)).text


def test_losing_a_role_revokes_the_tokens_that_only_it_allowed():
    staff_with("owner")
    demoted = staff_with("owner", "moderator")
    _, bot = issued(demoted, "owner"), issued(demoted, "moderator")
    services.take_role(staff_id=demoted.id, role="owner")
    assert working() == {bot.id}


@pytest.mark.parametrize("caller", ["system:python", "system:search", "anybody"])
def test_nothing_is_granted_where_nobody_is_acting(caller):
    with context.acting(recorded_by=caller), pytest.raises(Forbidden):
        services.create_token(name="stray", role="owner")


def test_narrowing_a_role_revokes_the_tokens_that_it_no_longer_allows():
    services.define_role(name="lead", permissions=[*access.held_by_role["moderator"], "identity.manage_tokens"])
    issued(staff_with("lead"), "moderator")
    services.change_role(name="lead", permissions=["identity.manage_tokens"])
    assert working() == set()
