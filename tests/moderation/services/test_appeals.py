from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from ledger.runtime import context
from moderation.admin import evidence
from tests.support.accounts import refusal
from tests.support.background import drift
from tests.support.moderating import done, event_types


def test_overturning_reverses_the_action(desk):
    hide = desk.act()
    appeal = desk.appeal(hide)
    assert done(desk.judge(appeal))["status"] == "overturned"
    assert desk.state()["hidden"] is False
    assert event_types("appeal", appeal["id"]) == ["appeal.filed", "appeal.overturned"]
    assert event_types("moderation_action", hide["id"])[-1] == "moderation_action.reversed"


def test_upholding_lets_the_decision_stand_and_is_final(desk):
    suspension = desk.suspend()
    appeal = desk.appeal(suspension)
    done(desk.judge(appeal, "upheld"))
    assert desk.state("user", "u1")["suspended"] is True
    assert refusal(desk.judge(appeal))[:2] == refusal(desk.try_appeal(suspension))[:2] == (409, "invalid_transition")


def test_different_moderator_decides_unless_the_team_is_one(desk, settings):
    appeal = desk.appeal(desk.suspend())
    assert refusal(desk.judge(appeal, by=desk.ann))[:2] == (403, "forbidden")
    settings.MODLEDGER_TEAM_OF_ONE = True
    done(desk.judge(appeal, by=desk.ann))
    assert desk.state("user", "u1")["suspended"] is False


def test_overturning_a_dismissal_reopens_the_report(desk):
    report = desk.report()
    assert refusal(desk.try_appeal(report, "u2"))[0] == 409
    done(desk.resolve(report, "dismissed"))
    appeal = desk.appeal(report, "u2")
    assert refusal(desk.judge(appeal, by=desk.ann))[0] == 403
    done(desk.judge(appeal))
    reopened = desk.read(f"reports/{report['id']}/")
    assert (reopened["status"], reopened["resolution"]) == ("open", None)
    assert [case["id"] for case in desk.read("cases/", status="open")] == [reopened["case_id"]]
    done(desk.resolve(reopened, "dismissed"))
    desk.appeal(report, "u2")
    assert drift() == []


def test_reopened_report_adds_no_points_if_its_reporter_has_reported_again(desk):
    report = desk.report()
    done(desk.resolve(report, "dismissed"))
    case = f"cases/{desk.report()['case_id']}/"
    before = desk.read(case)["priority"]
    done(desk.judge(desk.appeal(report, "u2")))
    assert desk.read(case)["priority"] == before


def test_overturned_suspension_leaves_the_record_even_after_it_ran_out(desk):
    with context.as_of(timezone.now() - timedelta(days=9)):
        suspension = desk.suspend(valid_to=(timezone.now() - timedelta(days=2)).isoformat())
    assert evidence.record_of("u1")["served"] == "1"
    done(desk.judge(desk.appeal(suspension)))
    assert evidence.record_of("u1")["served"] == "0"


def test_appeal_can_be_closed_after_its_action_was_reversed(desk):
    hide = desk.act()
    appeal = desk.appeal(hide)
    done(desk.reverse(hide))
    done(desk.judge(appeal))
    assert event_types("post", "p1").count("post.restored") == 1


@pytest.mark.parametrize(
    ("decided", "last_day"), [("2023-01-15", "2023-07-15"), ("2023-06-30", "2023-12-30"), ("2023-08-31", "2024-02-29")]
)
def test_appeal_is_open_to_the_end_of_the_day_six_calendar_months_on(desk, decided, last_day):
    with context.as_of(datetime.fromisoformat(f"{decided}T09:00Z")):
        hide = desk.act()
    evening = datetime.fromisoformat(f"{last_day}T23:59Z")
    with context.as_of(evening + timedelta(minutes=1)):
        assert desk.try_appeal(hide).status_code == 409
    with context.as_of(evening):
        desk.appeal(hide)


def test_only_the_member_concerned_appeals_and_only_against_a_restriction(desk):
    assert refusal(desk.try_appeal(desk.act(), "u2")) == (400, "invalid", "appellant_id")
    assert refusal(desk.try_appeal(desk.act("restore"))) == (409, "invalid_transition", "decision_id")
    assert refusal(desk.try_appeal({"id": "nothing"})) == (404, "not_found", "decision_id")
