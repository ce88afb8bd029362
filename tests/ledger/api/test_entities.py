from urllib.parse import quote

import pytest
from django.core.management import call_command

from ledger.recorder import record
from moderation.content.models import Post
from tests.support.accounts import refusal
from tests.support.background import run_jobs
from tests.support.database import sql
from tests.support.facts import edit, fact, order, post


@pytest.fixture(autouse=True)
def _history():
    record(
        post(occurred_at="2020-01-01T12:00:00Z"), edit(occurred_at="2020-02-01T12:00:00Z"), fact("post.deleted", "p1")
    )


@pytest.mark.parametrize(
    ("query", "version", "body", "deleted"),
    [
        ("", 3, "An edited body", True),
        ("version=1", 1, "A body", False),
        ("at=2020-02-01", 1, "A body", False),
        ("at=2020-02-01T12:00:00Z", 2, "An edited body", False),
        ("at=2020-02-01T12:30:00+01:00", 1, "A body", False),
    ],
)
def test_state_now_at_a_version_and_at_a_time(api, query, version, body, deleted):
    state = {"thread_id": "t1", "author_user_id": "u1", "body": body, "deleted": deleted, "hidden": False}
    state |= {"url": None, "private": False}
    assert api("platform").get(f"entities/post/p1/?{query}").json() == {"version": version, "state": state}


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("version=4", 404),
        ("version=0", 404),
        ("at=2019-01-01", 404),
        ("version=x", 400),
        ("at=2020-02-01T12:00", 400),
        ("at=%00", 400),
    ],
)
def test_moment_that_is_not_in_the_history_is_refused(api, query, status):
    assert refusal(api("platform").get(f"entities/post/p1/?{query}"))[0] == status


def test_history_shows_unsealed_events_at_once_and_pages(api):
    platform = api("platform")
    first = platform.get("history/post/p1/", limit=2).json()
    second = platform.get(first["next"]).json()
    assert [(event["aggregate_version"], event["position"]) for event in first["results"] + second["results"]] == [
        (1, None),
        (2, None),
        (3, None),
    ]
    assert second["next"] is None


@pytest.mark.parametrize("name", ["a/b/", "with space?#%", "line\nbreak", "\N{BICYCLE}"])
def test_any_text_is_an_id_and_the_platforms_own_state_is_empty(api, name):
    record(order(name))
    assert api("platform").get(f"entities/order/{quote(name, safe='')}/").json() == {"version": 1, "state": {}}


def test_replay_runs_as_a_job_and_can_be_cancelled(api):
    operator = api("operator")
    sql("DELETE FROM content_post")
    cancelled = operator.post("replays/", {}).json()["id"]
    assert operator.post(f"jobs/{cancelled}/cancel/").json()["status"] == "cancelled"
    run_jobs()
    assert not Post.objects.exists()

    started, repeated = (operator.post("replays/", {"aggregate_type": "post"}, key="k") for _ in range(2))
    assert (started.status_code, repeated.status_code, repeated.json()["id"]) == (202, 200, started.json()["id"])
    assert refusal(operator.post("replays/", {}, key="k"))[1] == "idempotency_conflict"
    run_jobs()
    job = operator.get(f"jobs/{started.json()['id']}/").json()
    assert (job["status"], job["done"], job["total"], Post.objects.count()) == ("completed", 1, 1, 1)
    assert [job["id"] for job in operator.get("jobs/", status="cancelled").json()["results"]] == [cancelled]


def test_auditor_may_check_but_not_replay(api):
    auditor = api("auditor")
    assert [auditor.post("replays/", {"check": check}).status_code for check in (True, False)] == [202, 403]


@pytest.mark.parametrize(
    ("body", "answer"),
    [
        ({"aggregate_type": "order"}, (400, "invalid", "aggregate_type")),
        ({"aggregate_id": "p1"}, (400, "invalid", "aggregate_type")),
        ({"aggregate_type": "post", "aggregate_id": "p9"}, (404, "not_found", "aggregate_id")),
        ({"chek": True}, (400, "invalid", "chek")),
        ({"check": "perhaps"}, (400, "invalid", "check")),
        ([], (400, "invalid", None)),
    ],
)
def test_replay_of_nothing_is_refused(api, body, answer):
    assert refusal(api("operator").post("replays/", body)) == answer


def test_token_works_while_its_own_row_is_gone(api):
    operator = api("operator")
    sql("DELETE FROM identity_token")
    assert operator.post("replays/", {}).status_code == 202


def test_openapi_schema_is_valid(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "/api/v1/events/{event_id}/proof/" in (tmp_path / "schema.yaml").read_text()


def test_repeated_request_is_answered_while_its_row_is_gone(api):
    officer, hold = api("privacy_officer"), {"resource_type": "post", "resource_id": "p1", "reason": "A court order"}
    first = officer.post("privacy/holds/", hold, key="k").json()
    sql("DELETE FROM privacy_hold")
    again = officer.post("privacy/holds/", hold, key="k")
    assert (again.status_code, again.json()) == (200, first)
