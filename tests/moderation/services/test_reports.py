from datetime import timedelta
from threading import Barrier

import pytest
from django.utils import timezone

from ledger.recorder import record
from ledger.runtime import context
from moderation.models import Case
from tests.support.accounts import refusal
from tests.support.background import drift, in_thread
from tests.support.database import count_events
from tests.support.facts import post
from tests.support.moderating import done, event_types, made


def test_reports_on_one_target_form_one_case(desk):
    first, second, other = desk.report("u2"), desk.report("u3"), desk.report("u2", "t1", "thread")
    assert first["case_id"] == second["case_id"] != other["case_id"]
    case = desk.read(f"cases/{first['case_id']}/")
    assert (case["status"], case["report_count"], case["user_id"], case["priority"]) == ("open", 2, "u1", 20)


def test_reports_that_arrive_together_still_form_one_case(desk):
    start = Barrier(4)

    def report(reporter):
        start.wait()
        return desk.try_report(reporter).status_code

    answers = [in_thread(lambda reporter=reporter: report(reporter)) for reporter in ("a", "b", "c", "c")]
    assert sorted(answer.result() for answer in answers) == [200, 201, 201, 201]
    assert Case.objects.get().report_count == 3


def test_second_open_report_returns_the_first_and_records_the_block(desk):
    first = desk.report()
    assert done(desk.try_report(reason="abuse"))["id"] == first["id"]
    assert event_types("report", first["id"]) == ["report.created", "report.duplicate_blocked"]
    blocked = desk.read(f"history/report/{first['id']}/")[1]["payload"]
    assert blocked["existing_report_id"] == first["id"]
    assert Case.objects.get().report_count == 1


def test_report_after_a_decision_opens_a_new_case(desk):
    first = desk.report()
    done(desk.resolve(first, "dismissed"))
    assert desk.report()["case_id"] != first["case_id"]


def test_repeated_request_is_not_a_duplicate_report(desk):
    body = {"target_type": "post", "target_id": "p1", "reporter_id": 7, "reason": "spam", "details": "Pills"}
    first = made(desk.platform.post("reports/", body, key="k"))
    assert done(desk.platform.post("reports/", body, key="k")) == first
    assert first["reporter_id"] == "7"
    assert count_events("report.%") == 1


def test_member_known_only_by_id_can_be_reported_and_suspended(desk):
    report = desk.report(target="stranger", target_type="user")
    done(desk.resolve(report, actions=["warn", "suspend"], reason="Harassment"))
    assert [one["restriction"] for one in desk.read("statements/", user_id="stranger")] == ["suspend", "warn"]
    registered = {"event_type": "user.registered", "aggregate_type": "user", "aggregate_id": "stranger"}
    made(desk.platform.post("events/", registered | {"payload": {"username": "late"}}))
    assert desk.state("user", "stranger")["suspended"] is True
    assert drift() == []


def test_muted_reporters_reports_are_kept_but_open_no_case(desk):
    made(desk.ann.post("muted-reporters/", {"user_id": "u2", "reason": "Reports everything"}))
    kept = desk.report()
    assert (kept["status"], kept["case_id"], Case.objects.count()) == ("muted", None, 0)
    assert done(desk.try_report())["id"] == kept["id"]
    assert refusal(desk.ann.post(f"reports/{kept['id']}/assign/"))[:2] == (409, "invalid_transition")

    done(desk.ann.post("muted-reporters/u2/unmute/"))
    assert desk.read("muted-reporters/") == []
    assert desk.report()["status"] == "open"


def test_priority_follows_reporters_their_record_and_age(desk):
    record(*(post(f"q{number}") for number in range(8)))
    for number in range(2):
        done(desk.resolve(desk.report("reliable", f"q{number}"), "upheld"))
        done(desk.resolve(desk.report("mistaken", f"q{number + 2}"), "dismissed"))
    desk.report("mistaken", "q4"), desk.report("new", "q5"), desk.report("reliable", "q6")
    desk.report("a", "q7"), desk.report("b", "q7")
    with context.as_of(timezone.now() - timedelta(hours=30)):
        desk.report("new", "p1")
    ranked = [(case["target_id"], case["priority"]) for case in desk.read("cases/", status="open")]
    assert ranked == [("p1", 40), ("q7", 20), ("q6", 15), ("q5", 10), ("q4", 5)]


def test_flood_of_reports_is_blocked_and_recorded_once(desk):
    answers = [desk.try_report() for _ in range(33)]
    assert [answer.status_code for answer in answers] == [201, *[200] * 29, 429, 429, 429]
    assert int(answers[-1]["Retry-After"]) > 0
    assert count_events("rate_limit.blocked") == 1
    desk.report("u3")


@pytest.mark.parametrize(
    ("wrong", "expected"),
    [
        ({"target": "nowhere"}, (404, "not_found", "target_id")),
        ({"target": "nowhere", "target_type": "attachment"}, (404, "not_found", "target_id")),
        ({"target_type": "order"}, (400, "invalid", "target_type")),
        ({"target": "staff:1", "target_type": "user"}, (400, "invalid", "target_id")),
        ({"reporter": "system:x"}, (400, "invalid", "reporter_id")),
        ({"reason": " "}, (400, "invalid", "reason")),
        ({"details": "a\0b"}, (400, "invalid", "details")),
        ({"detail": "x"}, (400, "invalid", "detail")),
    ],
)
def test_bad_report_gets_a_clear_error_and_records_nothing(desk, wrong, expected):
    before = count_events()
    assert refusal(desk.try_report(**wrong)) == expected
    assert count_events() == before
