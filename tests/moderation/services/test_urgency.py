"""The queue knows what is urgent, and a statement has what the EU's database asks for."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from ledger.recorder import record
from moderation import categories
from moderation.models import Case
from moderation.queries import disputes, standing
from moderation.services import reports
from tests.support import privacy, uploads
from tests.support.accounts import refusal
from tests.support.background import drift
from tests.support.facts import ago, item, post, shared_data
from tests.support.moderating import done, made

SCAMS = "STATEMENT_CATEGORY_SCAMS_AND_FRAUD"


def ordering(desk, target="p1", **more):
    order = {"authority": "A court", "country": "de", "reference": "12/3", "kind": "act", "category": "scams and fraud"}
    return desk.ann.post("orders/", order | {"target_type": "post", "target_id": target} | more)


def queued(desk):
    return [case["target_id"] for case in desk.read("cases/", status="open")]


def muting(desk, member="u2", **more):
    return desk.ann.post("muted-reporters/", {"user_id": member, "reason": "Floods the queue"} | more)


def test_order_then_trusted_flagger_then_danger_stand_ahead_of_any_pile_on(desk, api):
    record(*(post(name) for name in ("ordered", "flagged", "threat", "child", "ruled", "outside")))
    made(api("operator").post("rules/", {"id": "harm", "title": "T", "text": "T", "category": "self_harm"}))
    for number in range(20):
        desk.report(f"r{number}", occurred_at=ago(days=3000))
    made(desk.ann.post("trusted-flaggers/", {"user_id": "u7", "name": "A watchdog", "categories": [SCAMS]}))
    desk.report("u7", "outside", category="animal_welfare")
    desk.report("u3", "threat", reason="Threat"), desk.report("u3", "ruled", reason="harm")
    desk.report("u3", "child", category="protection_of_minors")
    assert desk.report("u7", "flagged", reason="phishing")["source"] == "trusted_flagger"
    made(ordering(desk, "ordered"))
    assert queued(desk) == ["ordered", "flagged", "threat", "ruled", "child", "p1", "outside"]
    assert (
        done(desk.ann.post("cases/next/")).items()
        >= {"target_id": "ordered", "priority": 0, "urgency": ["order"]}.items()
    )
    assert drift() == []


def test_revoked_flagger_is_an_ordinary_reporter(desk):
    flagger = made(desk.ann.post("trusted-flaggers/", {"user_id": "u2", "name": "A watchdog"}))
    assert desk.ann.post("trusted-flaggers/", {"user_id": "u2", "name": "Again"}).status_code == 409
    assert done(desk.ann.post(f"trusted-flaggers/{flagger['id']}/revoke/"))["status"] == "revoked"
    assert desk.report()["source"] == "report"


def test_danger_opens_a_case_from_a_muted_reporter_and_raises_their_earlier_one(desk):
    desk.report("u3")
    assert desk.report("u3", reason="csam")["id"] == made(desk.try_report("u3", reason="threat"), 200)["id"]
    made(muting(desk))
    assert desk.report(target="t1", target_type="thread")["case_id"] is None
    assert desk.report(target="t1", target_type="thread", reason="suicide")["case_id"]
    assert list(Case.objects.values_list("urgency", flat=True)) == [["danger"]] * 2


def test_order_keeps_its_deadline_and_answer_through_the_members_erasure(desk, admin_as):
    times = {"due_at": ago(hours=1), "received_at": ago(days=1)}
    order = made(ordering(desk, **times))
    assert (made(ordering(desk, **times), 200)["id"], ordering(desk).status_code) == (order["id"], 409)
    client = admin_as("moderator")
    assert all("overdue" in client.get(f"/admin/moderation/queue/{path}").text for path in ("", f"{order['case_id']}/"))
    done(desk.resolve(order, actions=["hide"], reason="A court ordered it"))
    assert "12/3" in client.get("/admin/moderation/queue/").text
    done(desk.ann.post(f"orders/{order['id']}/complete/", {"answer": "Hidden today"}))
    assert desk.ann.post(f"orders/{order['id']}/complete/").status_code == 409
    assert desk.read("statements/", user_id="u1")[0].items() >= {"category": SCAMS, "source": "order"}.items()
    privacy.erased()
    (kept,) = desk.read("orders/", status="completed")
    assert (kept["reference"], kept["country"], kept["answer"], kept["overdue"]) == ("12/3", "DE", "Hidden today", True)


def test_answering_the_last_order_lowers_a_reported_case_and_closes_an_unreported_one(desk):
    record(post("p2"), post("p3"))
    desk.report(target="p3"), desk.report()
    first, second, alone = (
        made(ordering(desk, *asked[:1], reference=asked[1])) for asked in (("p1", "a"), ("p1", "b"), ("p2", "c"))
    )
    for order, left in ((first, ["p1", "p2", "p3"]), (alone, ["p1", "p3"]), (second, ["p3", "p1"])):
        done(desk.ann.post(f"orders/{order['id']}/complete/"))
        assert queued(desk) == left


def test_orders_rank_by_deadline_whatever_is_reported_and_the_target_need_not_be_known(desk):
    made(ordering(desk, "undated")), made(ordering(desk, "soon", due_at=ago(hours=-1)))
    later = made(ordering(desk, due_at=ago(hours=-2)))
    desk.report(reason="threat")
    assert queued(desk) == ["soon", "p1", "undated"]
    done(desk.ann.post(f"orders/{later['id']}/amend/", {"category": "violence", "due_at": ago(minutes=-5)}))
    assert (queued(desk), desk.read(f"cases/{later['case_id']}/")["priority"]) == (["p1", "soon", "undated"], 10)


def test_order_for_information_keeps_its_evidence_and_stays_out_of_statements(desk):
    report, order = desk.report(), made(ordering(desk, kind="inform", category="protection_of_minors"))
    done(desk.resolve(report, actions=["warn"], reason="Spam"))
    (statement,) = desk.read("statements/", user_id="u1")
    assert (statement["source"], statement["category"]) == ("report", categories.OTHER_VIOLATION)
    assert (len(disputes.among([("post", "p1")])), len(disputes.resting_on("user", "u1")[0])) == (1, 1)
    again = desk.report("u3")
    assert desk.read(f"cases/{again['case_id']}/")["urgency"] == ["order"]
    done(desk.ann.post(f"orders/{order['id']}/complete/")), done(desk.resolve(again))
    assert (len(disputes.among([("post", "p1")])), len(disputes.resting_on("user", "u1")[0])) == (0, 0)


def test_moderator_cannot_open_a_private_message_with_an_order_of_their_own(desk):
    record(item(private=True))
    assert ordering(desk, "l1", target_type="content.item").status_code == 403
    desk.ann = desk.platform
    made(ordering(desk, "l2", target_type="content.item", content={"kind": "message", "fields": {}, "private": True}))


def test_reopened_case_takes_over_a_newer_ones_urgency(desk):
    report = desk.report()
    done(desk.resolve(report, "dismissed"))
    made(ordering(desk))
    done(desk.judge(desk.appeal(report, "u2")))
    assert Case.objects.get(id=report["case_id"]).urgency == ["order"]


@pytest.mark.parametrize("field", ["country", "category", "kind", "target_type", "received_at"])
def test_bad_order_names_its_field(desk, field):
    assert refusal(ordering(desk, **{field: "2999-01-01" if field == "received_at" else "XX"})) == (
        400,
        "invalid",
        field,
    )


def test_mute_has_a_statement_and_ends_on_appeal(desk):
    made(muting(desk))
    (statement,) = desk.read("statements/", user_id="u2")
    assert (statement["restriction"], statement["duration"], statement["facts"]) == (
        "mute",
        "indefinite",
        "Floods the queue",
    )
    done(desk.judge(desk.appeal(statement, "u2")))
    assert (desk.report()["status"], desk.read("muted-reporters/")) == ("open", [])


def test_mute_ends_by_the_clock_and_undoing_it_leaves_a_later_one(desk, monkeypatch):
    made(muting(desk, valid_to=ago(days=-1)))
    assert standing.counts(["u2"]) == {"u2": 1}
    later = timezone.now() + timedelta(days=2)
    monkeypatch.setattr(timezone, "now", lambda: later)
    monkeypatch.setattr("ledger.runtime.context.now", lambda: later)
    (statement,) = desk.read("statements/", user_id="u2")
    assert (statement["status"], statement["still_restricted"], standing.counts(["u2"])) == ("expired", False, {})
    assert (desk.report()["status"], desk.read("muted-reporters/")) == ("open", [])
    made(muting(desk))
    done(desk.reverse(statement))
    assert len(desk.read("muted-reporters/")) == 1
    done(desk.ann.post("muted-reporters/u2/unmute/"))
    assert {each["status"] for each in desk.read("statements/", user_id="u2")} == {"reversed"}


def test_statement_is_classified_by_its_rule_its_case_and_its_content(desk, api):
    rule = {"id": "scam", "title": "No scams", "text": "None.", "category": SCAMS.lower(), "keyword": "phishing"}
    assert refusal(api("operator").post("rules/", rule | {"keyword": "nudity"}))[2] == "keyword"
    made(api("operator").post("rules/", rule))
    file = uploads.scanned()
    record(item(occurred_at="2024-05-06T23:30:00-02:00"))
    notice = reports.file_report(
        target_type="content.item", target_id="l1", reporter_id="u2", reason="x", source="notice"
    )
    done(desk.resolve({"case_id": notice.case_id}, actions=["hide", "suspend"], reason="A scam", rule="scam"))
    done(api("operator").post("rules/", rule | {"category": "violence", "keyword": None}))
    desk.act(target=file.id, target_type="attachment", automated=True)
    names = ("category", "keyword", "source_type", "content_type", "automated_detection")
    on_file, *on_listing = desk.read("statements/", user_id="u1")
    assert [on_file[name] for name in names] == [
        categories.OTHER_VIOLATION,
        None,
        "SOURCE_VOLUNTARY",
        ["CONTENT_TYPE_IMAGE"],
        True,
    ]
    for statement in on_listing:
        assert [statement[name] for name in names] == [
            SCAMS,
            "KEYWORD_PHISHING",
            "SOURCE_ARTICLE_16",
            ["CONTENT_TYPE_PRODUCT"],
            False,
        ]
    assert [statement["content_date"] for statement in on_listing] == ["2024-05-07"] * 2


def test_codes_are_the_eus_own():
    enums, keywords = (
        json.loads(shared_data(f"dsa/{name}.json").read_text()) for name in ("enums", "category-keywords")
    )
    assert (set(categories.CATEGORIES), categories.COUNTRIES) == (set(enums["category"]), enums["territorial_scope"])
    assert {code: words for code, words in keywords.items() if words} == categories.KEYWORDS
