"""Query parameters: none is ignored, and lists filter by the times and the people that they show."""

import re

import pytest
from drf_spectacular.generators import SchemaGenerator

from ledger.recorder import record
from ledger.site import demo
from moderation.models import Case
from tests.support.accounts import refusal
from tests.support.database import count_events
from tests.support.facts import order, post
from tests.support.moderating import made

# These are not read from one table, and show no column of one that is a time.
WITHOUT_DATES = {"roles", "rules", "statements"}


@pytest.fixture(scope="module")
def operations():
    """Each operation of the schema, as its method, its path, its id and its query parameters."""
    return [
        (method, path, each["operationId"], sorted(p["name"] for p in each.get("parameters", []) if p["in"] == "query"))
        for path, methods in SchemaGenerator().get_schema(public=True)["paths"].items()
        for method, each in methods.items()
    ]


def ids(answer):
    assert answer.status_code == 200, answer.content
    return [row["id"] for row in answer.json()["results"]]


def test_every_path_refuses_an_unknown_parameter_and_names_those_of_the_schema(api, operations):
    callers, before = (api("owner"), api("platform")), count_events()
    assert len(operations) > 100
    for method, path, _, parameters in operations:
        url = re.sub(r"{\w+}", "x", path) + "?colour=red"
        answer = min((getattr(caller, method)(url) for caller in callers), key=lambda each: each.status_code)
        assert (refusal(answer), answer.json()["choices"]) == ((400, "invalid", "colour"), parameters), (method, path)
    assert count_events() == before


def test_write_with_a_parameter_is_refused_rather_than_done_without_it(api):
    platform, before = api("platform"), count_events()
    event = {"event_type": "order.placed", "aggregate_type": "order", "aggregate_id": "o1", "payload": {}}
    assert "which takes none" in platform.post("events/?fork_id=trial", event).json()["detail"]
    assert count_events() == before


def test_stranger_learns_nothing_of_a_paths_parameters(api, client):
    assert client.get("/api/v1/actions/?colour=red").status_code == 401
    assert api("operator").get("actions/?colour=red").status_code == 403


@pytest.mark.parametrize("query", ["user_id=", "decided_by=+", "status=active&status=reversed", "created_at_after=May"])
def test_empty_repeated_or_unreadable_filter_is_refused(api, query):
    assert refusal(api("owner").get(f"actions/?{query}")) == (400, "invalid", query.partition("=")[0])


def test_every_list_applies_the_filters_by_time_and_person_that_its_schema_shows(api, operations):
    demo.load()
    owner = api("owner")
    case = Case.objects.first()
    made(owner.post(f"cases/{case.id}/notes/", {"text": "A note"}))
    made(owner.post("muted-reporters/", {"user_id": "u6", "reason": "Noise"}))
    made(owner.post("forks/", {"name": "trial"}))
    made(owner.post("verifications/"), 202)
    had_rows = set()
    for _, path, name, parameters in operations:
        if not name.endswith("_list") or "cursor" not in parameters:
            continue
        filters = [each for each in parameters if each.endswith(("_after", "_before", "_by"))]
        assert filters or name.removesuffix("_list") in WITHOUT_DATES, path
        url, needed = path.replace("{id}", case.id), {"user_id": "u1"} if "notifications" in path else {}
        rows = owner.get(url, **needed).json()["results"]
        for each in filters:
            never = "2999-01-01" if each.endswith("_after") else "1999-01-01"
            assert owner.get(url, **needed, **{each: never}).json()["results"] == [], (path, each)
            field = each.removesuffix("_after")
            if row := next((row for row in rows if row.get(field)), None):
                had_rows.add(name)
                assert row in owner.get(url, **needed, **{each: row[field]}).json()["results"], (path, each)
    assert had_rows >= {"actions_list", "cases_notes_list", "muted_reporters_list", "forks_list", "jobs_list"}


def test_list_is_narrowed_to_a_span_and_a_decider_across_its_pages(api):
    record(post("p1"), post("p2"), post("p3"), post("p4"), order())
    ann, bob = api("moderator"), api("moderator")
    first, second, third, fourth = (
        made(who.post("actions/", {"action": "hide", "target_type": "post", "target_id": f"p{n}", "reason": "Spam"}))
        for n, who in enumerate((ann, ann, bob, ann), 1)
    )
    span = {"created_at_after": second["created_at"], "created_at_before": fourth["created_at"]}
    assert ids(ann.get("actions/", **span)) == [third["id"], second["id"]]
    assert ids(ann.get("actions/", **span, decided_by=ann.token.id, status="active")) == [second["id"]]
    page = ann.get("actions/", decided_by=ann.token.id, limit=2)
    assert ids(page) + ids(ann.get(page.json()["next"])) == [fourth["id"], second["id"], first["id"]]
    assert len(ids(ann.get("actions/?created_at_after=2001-01-01T00:00:00+02:00"))) == 4


def test_column_that_a_list_does_not_show_is_no_filter(api):
    assert refusal(api("platform").get("attachments/", quarantined_at_after="2001-01-01"))[0] == 400


def test_every_boolean_filter_refuses_what_is_neither_true_nor_false(api):
    owner = api("owner")
    booleans = [
        (path.removeprefix("/api/v1/"), each["name"])
        for path, methods in SchemaGenerator().get_schema(public=True)["paths"].items()
        for each in methods.get("get", {}).get("parameters", [])
        if each["schema"].get("type") == "boolean" and "{" not in path
    ]
    assert {("cases/", "escalated"), ("privacy/deletions/", "overdue")} <= set(booleans)
    for path, name in booleans:
        assert refusal(owner.get(f"{path}?{name}=banana")) == (400, "invalid", name), path
    assert {owner.get(f"cases/?escalated={value}").status_code for value in ("true", "False", "1", "0")} == {200}


def test_format_json_is_taken_and_no_other_format(api):
    owner = api("owner")
    assert {owner.get(f"{path}/?format=json").status_code for path in ("cases", "events", "log/key")} == {200}
    assert refusal(owner.get("cases/?format=xml")) == (400, "invalid", "format")
