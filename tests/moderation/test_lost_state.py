"""Rules read through to the ledger, so they hold while state tables are empty or behind."""

import pytest

from ledger import registry, retention
from ledger.errors import Denied
from ledger.integrity import installation
from ledger.recorder import record
from tests.support.accounts import refusal
from tests.support.database import count_events, sql, tamper
from tests.support.facts import post
from tests.support.moderating import done, made


@pytest.fixture(params=["emptied", "behind", "emptied before the upgrade"])
def lose_state(request):
    """Call it to note the tables, and call what that gives to set them back, or to empty them."""
    tables = [model._meta.db_table for model in registry.models().values()]

    def note():
        rows = {table: sql(f"SELECT coalesce(jsonb_agg(kept), '[]')::text FROM {table} kept")[0][0] for table in tables}

        def lose():
            for table in tables:
                sql(f"DELETE FROM {table}")
                if request.param == "behind":
                    sql(f"INSERT INTO {table} SELECT * FROM jsonb_populate_recordset(NULL::{table}, %s)", [rows[table]])
            if request.param == "emptied before the upgrade":
                tamper("DELETE FROM ledger_lookups")
                installation.prepare()

        return lose

    return note


def test_suspended_member_cannot_post_and_one_whose_suspension_was_revoked_can(desk, lose_state):
    revoked = desk.suspend("u2")
    lose = lose_state()
    desk.suspend("u1")
    done(desk.ann.post(f"suspensions/{revoked['id']}/revoke/", {"reason": "A mistake"}))
    lose()
    with pytest.raises(Denied, match="suspended"):
        record(post("p2"))
    record(post("p2", author="u2"))
    assert [len(desk.read("suspensions/", user_id=each, status="active")) for each in ("u1", "u2")] == [1, 0]
    assert (desk.state("user", "u1")["suspended"], desk.state("user", "u2")["suspended"]) == (True, False)


def test_locked_thread_takes_no_post(desk, lose_state):
    lose = lose_state()
    desk.act("lock", "t1", "thread")
    lose()
    with pytest.raises(Denied, match="locked"):
        record(post("p2"))


def test_target_has_one_case_and_its_decision_closes_every_report(desk, lose_state):
    lose = lose_state()
    first = desk.report("u2")
    lose()
    assert done(desk.try_report("u2"))["id"] == first["id"]
    lose()
    assert desk.report("u3")["case_id"] == first["case_id"]
    lose()
    done(desk.resolve(first))
    assert count_events("report.resolved") == 2


def test_revoked_token_and_role_that_was_taken_away_stay_so(desk, api, admin_as, lose_state):
    owner, moderator = api("owner"), admin_as("moderator", "operator")
    lose = lose_state()
    done(owner.post(f"tokens/{desk.ann.token.id}/revoke/"))
    done(owner.post(f"staff/{moderator.staff.id}/take-role/", {"role": "moderator"}))
    lose()
    assert (desk.ann.get("cases/").status_code, desk.ben.get("cases/").status_code) == (401, 200)
    assert moderator.get("/admin/moderation/queue/").status_code == 403


def test_decision_is_appealed_once_and_its_evidence_stays_in_dispute(desk, lose_state):
    lose = lose_state()
    action = desk.act()
    desk.appeal(action)
    lose()
    assert refusal(desk.try_appeal(action))[:2] == (409, "invalid_transition")
    assert retention.in_dispute([("post", "p1"), ("thread", "t1")]) == {("post", "p1")}


def test_reversing_one_of_two_hides_leaves_the_post_hidden(desk, lose_state):
    lose = lose_state()
    first, _ = desk.act(), desk.act()
    lose()
    done(desk.reverse(first))
    assert desk.state()["hidden"]


def test_resource_has_one_open_deletion_request(desk, lose_state):
    lose, named = lose_state(), {"resource_type": "post", "resource_id": "p1"}
    first = made(desk.platform.post("privacy/deletions/", named))
    lose()
    assert done(desk.platform.post("privacy/deletions/", named))["id"] == first["id"]
