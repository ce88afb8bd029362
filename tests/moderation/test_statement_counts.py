"""Every statement counts here, `BEGIN` and `COMMIT` too, from the credential to the answer."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.moderating import done, made


@pytest.fixture
def report(desk, api):
    made(api("operator").post("rules/", {"id": "spam", "title": "No spam", "text": "No adverts."}))
    desk.report("u3")
    return desk.report()


def test_hide_over_rest_takes_at_most_14_statements(desk, report):
    with CaptureQueriesContext(connection) as statements:
        desk.act(rule="spam")
    assert len(statements) <= 14


def test_hide_from_the_case_page_takes_at_most_20_statements(desk, report, admin_as):
    client, case = admin_as("moderator"), done(desk.ann.get(f"cases/{report['case_id']}/"))
    seen = {"expected_version": case["version"], "expected_target_version": 1, "form_key": "k"}
    with CaptureQueriesContext(connection) as statements:
        client.post(
            f"/admin/moderation/queue/{case['id']}/decide/", seen | {"choice": "hide", "rule": "spam", "reason": "No"}
        )
    assert len(statements) <= 20
    assert desk.state()["hidden"]
