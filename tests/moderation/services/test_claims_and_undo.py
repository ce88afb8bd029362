from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from ledger import broker
from ledger.errors import Denied
from ledger.recorder import record
from ledger.runtime import context
from moderation import tasks
from moderation.models import Case, Report
from moderation.services import reports
from tests.support import uploads
from tests.support.background import drift, run_jobs
from tests.support.database import count_events
from tests.support.facts import post, thread
from tests.support.moderating import done, made


def hide_all(desk):
    return made(
        desk.ann.post(
            "bulk-actions/", {"action": "hide", "target_type": "post", "author_user_id": "u1", "reason": "Spam"}
        )
    )


def undo(desk, batch):
    return done(desk.ann.post(f"bulk-actions/{batch['id']}/reverse/", {"reason": "A mistake"}))


def crowd(count, target_id="p1"):
    filed = [
        reports.file_report(target_type="post", target_id=target_id, reporter_id=f"r{n}", reason="spam")
        for n in range(count)
    ]
    return filed[0].case_id


def test_undoing_a_bulk_hide_reopens_the_same_case_as_it_was(desk):
    path = f"cases/{desk.report()['case_id']}/"
    made(desk.ann.post(f"{path}notes/", {"text": "Looks bought"}))
    before = done(desk.ann.post(f"{path}assign/"))
    undo(desk, hide_all(desk))
    (after,) = desk.read("cases/")
    kept = ("id", "status", "assigned_moderator_user_id", "created_at", "priority", "report_count")
    assert [after[name] for name in kept] == [before[name] for name in kept]
    assert (len(desk.read(f"{path}notes/")), desk.read("reports/")[0]["status"]) == (1, "assigned")


def test_case_that_was_opened_meanwhile_is_merged_into_the_reopened_one(desk, admin_as):
    first, batch = desk.report("u2"), hide_all(desk)
    second = desk.report("u3")
    made(desk.ann.post(f"cases/{second['case_id']}/notes/", {"text": "Again this"}))
    undo(desk, batch)
    assert [(case["id"], case["report_count"]) for case in desk.read("cases/", status="open")] == [
        (first["case_id"], 2)
    ]
    assert {report["case_id"] for report in desk.read("reports/", status="open")} == {first["case_id"]}
    client = admin_as("moderator")
    assert "Again this" in client.get(f"/admin/moderation/queue/{first['case_id']}/").text
    assert "has these reports now" in client.get(f"/admin/moderation/queue/{second['case_id']}/").text
    done(desk.resolve(first))
    assert (len(desk.read("reports/", status="resolved")), bool(drift())) == (2, False)


def test_undo_takes_as_many_statements_for_100_reports_as_for_10(desk):
    def statements(reporters):
        record(post(f"of-{reporters}"))
        crowd(reporters, f"of-{reporters}")
        batch = made(
            desk.ann.post(
                "bulk-actions/",
                {"action": "hide", "target_type": "post", "target_ids": [f"of-{reporters}"], "reason": "x"},
            )
        )
        with CaptureQueriesContext(connection) as captured:
            undo(desk, batch)
        return len(captured)

    assert statements(10) == statements(100)


def test_taking_a_large_case_records_a_few_events_at_once_and_every_report_gets_its_own(desk):
    case_id = crowd(60)
    done(desk.ann.post("cases/next/"))
    assert count_events("report.assigned") == 20
    run_jobs()
    assert (count_events("report.assigned"), set(Report.objects.values_list("status", flat=True))) == (60, {"assigned"})
    done(desk.ann.post(f"cases/{case_id}/release/"))
    done(desk.ben.post(f"cases/{case_id}/assign/"))
    run_jobs()
    assert set(Report.objects.values_list("assigned_moderator_user_id", flat=True)) == {desk.ben.token.id}


def test_spam_wave_is_one_act_and_one_undo(desk):
    record(thread("t2"), post("p2", thread_id="t2"), post("theirs", author="u2"))
    file_id = uploads.scanned(b"A flyer", "flyer.txt", "u1").id
    desk.report(), desk.report(target="u1", target_type="user")
    names = [("post", "p1"), ("post", "p2"), ("thread", "t1"), ("thread", "t2"), ("attachment", file_id)]

    def world():
        return (
            {desk.state(*name)["hidden"] for name in names},
            desk.state("user", "u1")["suspended"],
            len(desk.read("cases/", status="open")),
        )

    batch = made(desk.ann.post("spam-removals/", {"user_id": "u1", "reason": "Spam"}))
    assert (batch["applied"], world(), desk.state("post", "theirs")["hidden"]) == (5, ({True}, True, 0), False)
    with pytest.raises(Denied):
        record(post("p3"))
    undo(desk, batch)
    assert (world(), Case.objects.count()) == (({False}, False, 2), 2)


def test_claim_expires_unless_it_is_worked_on_or_was_handed_over(desk):
    record(post("p2"), post("p3"), post("p4"))
    with context.as_of(timezone.now() - timedelta(hours=3)):
        left, noted, handed, fresh = (
            f"cases/{desk.report(target=name)['case_id']}/" for name in ("p1", "p2", "p3", "p4")
        )
        done(desk.ann.post(f"{left}assign/")), done(desk.ann.post(f"{noted}assign/"))
        done(desk.ann.post(f"{handed}assign/", {"assigned_moderator_user_id": desk.ben.token.id}))
    made(desk.ann.post(f"{noted}notes/", {"text": "Still on it"})), done(desk.ann.post(f"{fresh}assign/"))
    tasks.release_abandoned_cases()
    assert [desk.read(path)["status"] for path in (left, noted, handed, fresh)] == [
        "open",
        "assigned",
        "assigned",
        "assigned",
    ]
    assert tasks.release_abandoned_cases.name in broker.schedule


def test_departed_moderators_cases_go_back(desk, api, admin_as):
    client, report = admin_as("moderator"), desk.report()
    client.post("/admin/moderation/next-case/")
    done(api("owner").post(f"staff/{client.staff.id}/deactivate/"))
    tasks.release_abandoned_cases()
    assert desk.read(f"cases/{report['case_id']}/")["status"] == desk.read("reports/")[0]["status"] == "open"


def test_merge_keeps_the_newer_cases_escalation(desk):
    first, batch = desk.report("u2"), hide_all(desk)
    done(desk.ann.post(f"cases/{desk.report('u3')['case_id']}/escalate/"))
    undo(desk, batch)
    assert desk.read(f"cases/{first['case_id']}/")["escalated"]


def test_undo_also_reopens_a_case_whose_hide_was_reversed_alone(desk):
    desk.report()
    batch = hide_all(desk)
    done(desk.reverse(desk.read("actions/")[0]))
    undo(desk, batch)
    assert len(desk.read("cases/", status="open")) == 1


def test_spam_removal_closes_a_case_on_hidden_content_and_one_appeal_can_undo_all_of_it(desk):
    record(post("p2"))
    desk.act(target="p2"), desk.report(target="p2")
    made(desk.ann.post("spam-removals/", {"user_id": "u1", "reason": "Spam"}))
    assert desk.read("cases/", status="open") == []
    appeal = desk.appeal(desk.read("suspensions/")[0])
    done(
        desk.ben.post(
            f"appeals/{appeal['id']}/decide/", {"outcome": "overturned", "reason": "No", "all_measures": True}
        )
    )
    hidden = [desk.state(*name)["hidden"] for name in (("thread", "t1"), ("post", "p1"), ("post", "p2"))]
    assert (hidden, desk.state("user", "u1")["suspended"]) == ([False, False, True], False)
    assert (desk.read("bulk-actions/")[0]["status"], len(desk.read("cases/", status="open"))) == ("reversed", 1)
