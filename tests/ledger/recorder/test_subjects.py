"""Whose the platform's own events are."""

import io
import json
from unittest import mock

import pytest

from ledger import reading
from ledger.operations.imports import Tally, import_lines
from ledger.recorder import drafts, record
from tests.support.database import count_events
from tests.support.facts import member, order, record_as_first_release
from tests.support.moderating import done, made
from tests.support.privacy import contents, erased, exported, requested

EVENT = {"event_type": "order.placed", "aggregate_type": "order", "actor_id": "u1", "payload": {"street": "Elm Row"}}


def payloads():
    return [next(reading.history("order", name)).payload for name in ("o1", "o2")]


def test_event_is_its_actors_unless_it_says_that_it_is_nobodys(api):
    made(
        api("platform").post(
            "events/", [EVENT | {"aggregate_id": "o1"}, EVENT | {"aggregate_id": "o2", "subject_id": None}]
        )
    )
    assert [item["aggregate_id"] for item in contents(exported())["data/events.json"]] == ["o1"]
    deletion = erased()
    assert payloads() == [None, {"street": "Elm Row"}]
    assert done(api("auditor").get(f"privacy/deletions/{deletion.id}/certificate/"))["unencrypted_events"] == 0


def test_older_events_with_no_subject_are_counted_and_exported(api, admin_as):
    record(member())
    record_as_first_release(order("o1", {"street": "Elm Row"}, actor_id="u1"), order("o2", {"n": 1}, actor_id="u2"))
    assert [item["payload"] for item in contents(exported())["data/events.json"]] == [{"street": "Elm Row"}]
    officer, path = api("privacy_officer"), f"privacy/deletions/{requested().id}/"
    assert done(officer.get(f"{path}preview/"))["unencrypted_events"] == 1
    deletion = erased()
    assert done(officer.get(f"{path}certificate/"))["unencrypted_events"] == 1
    assert "except for 1 older event" in admin_as("auditor").get(f"/admin/privacy/certificates/{deletion.id}/").text


def test_request_from_before_the_default_still_repeats():
    event = order("o1", {"n": 1}, actor_id="u1", idempotency_key="k")
    assert record_as_first_release(event) == record(event)


@pytest.mark.parametrize("time", [{}, {"occurred_at": "2020-01-01T00:00:00Z"}])
def test_file_that_was_imported_before_the_default_adds_nothing_again(time):
    lines = [
        EVENT | time | {"aggregate_id": name, "payload": {"n": n}} for name, n in (("o1", 1), ("o1", 1), ("o1", 2))
    ]

    def imported(lines):
        import_lines(io.BytesIO("\n".join(map(json.dumps, lines)).encode()), tally := Tally())
        return tally.added

    # Every actor then counts as the server's, and so is no subject.
    with mock.patch.object(drafts, "SERVER_PREFIXES", ("",)):
        assert imported(lines) == 3
    assert (imported(lines), imported([*lines, lines[0] | {"payload": {"n": 3}}])) == (0, 1)
    assert count_events("order.placed") == 4
