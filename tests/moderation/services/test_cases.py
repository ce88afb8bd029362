from threading import Barrier

import pytest

from ledger import reading
from ledger.db import locks
from ledger.recorder import record
from moderation.models import Report
from moderation.services import reports
from tests.support.accounts import refusal
from tests.support.background import drift, in_thread
from tests.support.database import count_events
from tests.support.facts import edit, post
from tests.support.moderating import done, event_types, made

CONFLICT = (409, "invalid_transition", None)


def at_once(*requests):
    start = Barrier(len(requests))
    answers = [in_thread(lambda request=request: (start.wait(), request())[1]) for request in requests]
    return [answer.result() for answer in answers]


def test_hundred_reports_on_one_post_close_with_one_decision(desk):
    for number in range(100):
        report = reports.file_report(target_type="post", target_id="p1", reporter_id=f"r{number}", reason="spam")
    decided = done(
        desk.ann.post(f"reports/{report.id}/resolve/", {"resolution": "upheld", "actions": ["hide"], "reason": "Spam"})
    )
    assert (decided["id"], decided["status"]) == (report.id, "resolved")
    assert set(Report.objects.values_list("status", "resolution")) == {("resolved", "upheld")}
    assert (count_events("report.resolved"), count_events("post.hidden")) == (100, 1)
    assert drift() == []


def test_assign_and_release_reach_every_report_of_the_case(desk):
    first, second = desk.report("u2"), desk.report("u3")
    assigned = done(desk.ann.post(f"reports/{second['id']}/assign/"))
    assert (assigned["status"], assigned["assigned_moderator_user_id"]) == ("assigned", desk.ann.token.id)
    assert desk.report("u4")["status"] == "assigned"
    leads = [list(reading.history("report", report["id"]))[1].data.leads for report in (first, second)]
    assert leads == [True, False]

    done(desk.ann.post(f"cases/{first['case_id']}/release/"))
    assert {report["status"] for report in desk.read("reports/")} == {"open"}
    assert event_types("report", first["id"]) == ["report.created", "report.assigned", "report.released"]


def test_anothers_case_needs_an_explicit_takeover(desk):
    case = f"cases/{desk.report()['case_id']}"
    done(desk.ann.post(f"{case}/assign/"))
    for step, body in {"assign": {}, "release": {}, "escalate": {}, "resolve": {"resolution": "dismissed"}}.items():
        assert refusal(desk.ben.post(f"{case}/{step}/", body)) == CONFLICT
    taken = done(desk.ben.post(f"{case}/assign/", {"takeover": True}))
    assert taken["assigned_moderator_user_id"] == desk.ben.token.id
    assert list(reading.history("moderation.case", taken["id"]))[-1].data.taken_from == desk.ann.token.id


def test_case_goes_only_to_somebody_who_may_work_it(desk):
    path = f"cases/{desk.report()['case_id']}/assign/"
    for nobody in (desk.platform.token.id, "u2"):
        answer = desk.ann.post(path, {"assigned_moderator_user_id": nobody})
        assert refusal(answer) == (400, "invalid", "assigned_moderator_user_id")


def test_steps_out_of_order_are_refused_and_record_nothing(desk):
    report = desk.report()
    assert refusal(desk.ann.post(f"reports/{report['id']}/release/")) == CONFLICT
    done(desk.resolve(report))
    before = count_events()
    assert refusal(desk.resolve(report, "dismissed")) == CONFLICT
    assert refusal(desk.ann.post(f"reports/{report['id']}/assign/")) == CONFLICT
    assert refusal(desk.ann.post("reports/unknown/assign/"))[0] == 404
    assert count_events() == before


@pytest.mark.parametrize(
    ("decision", "field"),
    [
        ({"resolution": ""}, "resolution"),
        ({"resolution": "Removed after a call with the author, who lives next door"}, "resolution"),
        ({"actions": ["hide"], "reason": "x", "resolution": "no_action"}, "actions"),
        ({"actions": ["hide"]}, "reason"),
        ({"actions": ["ban"], "reason": "x"}, "actions.0"),
        ({"actions": ["hide"], "reason": "x", "rule": "unwritten"}, "rule"),
        ({"actions": ["hide"], "reason": "x", "resolution": "dismissed"}, "actions"),
        ({"actions": ["hide"], "reason": "x", "valid_to": "2999-01-01"}, "valid_to"),
        ({"actions": ["hide", "suspend"], "reason": "x", "valid_to": "2001-01-01"}, "valid_to"),
    ],
)
def test_bad_decision_takes_none_of_its_actions(desk, decision, field):
    report = desk.report()
    before = count_events()
    assert refusal(desk.resolve(report, **decision)) == (400, "invalid", field)
    assert count_events() == before


def test_decision_on_a_stale_case_or_target_is_refused(desk):
    report = desk.report()
    version = desk.read(f"cases/{report['case_id']}/")["version"]
    desk.report("u3")
    record(edit())
    assert refusal(desk.resolve(report, expected_version=version)) == (409, "version_conflict", "expected_version")
    assert refusal(desk.resolve(report, expected_target_version=1))[1:] == (
        "version_conflict",
        "expected_target_version",
    )
    done(desk.resolve(report, expected_version=version + 1, expected_target_version=2))


def test_each_action_of_one_decision_can_be_reversed_alone(desk):
    done(desk.resolve(desk.report(), actions=["hide", "lock", "warn", "suspend"], reason="Adverts"))
    (lock,) = desk.read("actions/", action="lock")
    done(desk.reverse(lock))
    assert (desk.state()["hidden"], desk.state("thread", "t1")["locked"]) == (True, False)
    assert desk.state("user", "u1")["suspended"] is True


@pytest.mark.parametrize(
    ("step", "body", "event_type"),
    [
        ("assign", {}, "report.assigned"),
        ("resolve", {"resolution": "upheld", "actions": ["hide", "suspend"], "reason": "x"}, "user.suspended"),
    ],
)
def test_two_moderators_at_once_give_one_winner_and_one_conflict(desk, step, body, event_type):
    path = f"reports/{desk.report()['id']}/{step}/"
    answers = at_once(lambda: desk.ann.post(path, body), lambda: desk.ben.post(path, body))
    assert sorted(answer.status_code for answer in answers) == [200, 409]
    assert count_events(event_type) == 1


def test_next_case_never_hands_the_same_one_to_two_people(desk, api):
    record(post("p2"), post("p3"))
    for target in ("p1", "p2", "p3"):
        desk.report(target=target)
    moderators = [api("moderator") for _ in range(4)]
    answers = at_once(*(lambda moderator=moderator: moderator.post("cases/next/") for moderator in moderators))
    assert sorted(answer.json().get("target_id", "none") for answer in answers) == ["none", "p1", "p2", "p3"]


def test_escalated_case_is_not_handed_out_again(desk):
    report = desk.report()
    done(desk.ann.post("cases/next/"))
    escalated = done(desk.ann.post(f"cases/{report['case_id']}/escalate/", {"note": "Is this legal?"}))
    assert (escalated["escalated"], escalated["assigned_moderator_user_id"]) == (True, None)
    assert event_types("report", report["id"])[-1] == "report.escalated"
    assert [note["text"] for note in desk.read(f"cases/{report['case_id']}/notes/")] == ["Is this legal?"]
    assert desk.ann.post("cases/next/").status_code == 404
    made(desk.ben.post(f"cases/{report['case_id']}/notes/", {"text": "It is"}))
    done(desk.ben.post(f"cases/{report['case_id']}/resolve/", {"resolution": "dismissed"}))


@pytest.mark.parametrize(("label", "points"), [("upheld", 13), ("content_removed", 10), ("No action", 7)])
def test_case_closes_with_any_label_and_only_a_verdict_counts_for_the_reporter(desk, label, points):
    report = desk.report()
    assert done(desk.ann.post(f"reports/{report['id']}/resolve/", {"resolution": label}))["resolution"] == label
    assert reports.points_of(["u2"]) == points


def test_reason_for_a_decision_with_no_action_is_kept_as_a_note(desk):
    report = desk.report()
    done(desk.resolve(report, "dismissed", reason="It is satire"))
    assert [note["text"] for note in desk.read(f"cases/{report['case_id']}/notes/")] == ["It is satire"]


def test_decision_that_locks_the_thread_takes_all_its_guards_in_one_order(desk, monkeypatch):
    record(post("p2", author="u3"))
    report, taken, exclusive = desk.report(target="p2"), [], locks.exclusive
    monkeypatch.setattr(locks, "exclusive", lambda guards: (taken.append(set(guards)), exclusive(guards)))
    done(desk.resolve(report, actions=["hide", "lock"], reason="A quarrel"))
    assert taken == [{locks.member("u1"), locks.member("u3"), locks.thread("t1")}]
