"""A report can bring its target along."""

import pytest

from ledger.recorder import record
from moderation.models import Case, Report
from tests.support import privacy
from tests.support.accounts import refusal
from tests.support.background import drift
from tests.support.database import count_events, sql
from tests.support.facts import ago, edit, item, item_fact, post
from tests.support.moderating import Desk, event_types, made

POST = {"thread_id": "t1", "author_user_id": "u1", "body": "Buy my pills"}
SNAPSHOTS = {
    "post": POST,
    "thread": {"title": "Pills", "author_user_id": "u1"},
    "content.item": {"kind": "listing", "fields": {"title": "Pills", "about": "Cheap"}, "url": "https://x.example/1"},
    "user": {"username": "ada", "bio": "Buy my pills"},
}


def case_page(admin_as, report):
    return admin_as("moderator").get(f"/admin/moderation/queue/{report['case_id']}/")


@pytest.mark.parametrize("target_type", SNAPSHOTS)
def test_report_needs_nothing_sent_before_and_the_same_content_again_adds_nothing(target_type):
    desk = Desk()
    for reporter in ("u2", "u3"):
        desk.report(reporter, "x1", target_type, content=SNAPSHOTS[target_type])
    assert desk.state(target_type, "x1").items() >= SNAPSHOTS[target_type].items()
    assert (len(event_types(target_type, "x1")), Case.objects.get().report_count) == (1, 2)
    assert drift() == []


def test_target_is_brought_up_to_date(desk):
    assert desk.report(content=POST | {"body": "Now worse"})["target_version"] == 2
    desk.report("u3", content={"thread_id": "t2", "author_user_id": "u4", "body": "Now worse"})
    assert event_types("post", "p1") == ["post.created", "post.updated", "post.reassigned", "post.moved"]


def test_late_report_shows_its_own_text_and_leaves_the_newer_edit(desk, admin_as):
    record(post("p2", "First", occurred_at=ago(days=3)), edit("p2", "Harmless", occurred_at=ago(days=1)))
    report = desk.report(target="p2", content=POST, occurred_at=ago(days=2))
    assert desk.state("post", "p2")["body"] == "Harmless"
    assert case_page(admin_as, report).context["content"]["texts"] == [(None, "Buy my pills")]
    assert Case.objects.get().priority_at(ago()) == 58


@pytest.mark.parametrize(
    ("asked", "refused"),
    [
        ({"content": {"body": "x"}}, (400, "invalid", "content.thread_id")),
        ({"content": POST | {"text": "x"}}, (400, "invalid", "content.text")),
        ({"content": "x"}, (400, "invalid", "content")),
        ({"content": POST, "target_type": "attachment"}, (400, "invalid", "content")),
        ({"content": POST, "reporter": "staff:1"}, (400, "invalid", "reporter_id")),
        ({"content": POST, "occurred_at": "0001-01-01T00:00:00Z"}, (400, "invalid", "occurred_at")),
        ({"content_occurred_at": "2020-01-01"}, (400, "invalid", "content_occurred_at")),
    ],
)
def test_refused_report_leaves_nothing(desk, asked, refused):
    before = count_events()
    assert refusal(desk.try_report(target="new", **asked)) == refused
    assert (count_events(), sql("SELECT 1 FROM ledger_heads WHERE aggregate_id = 'new'")) == (before, [])


def test_items_other_author_is_refused(desk):
    record(item())
    content = SNAPSHOTS["content.item"] | {"author_user_id": "u9"}
    assert refusal(desk.try_report("u2", "l1", "content.item", content=content))[2] == "content.author_user_id"


def test_target_and_report_are_one_transaction(desk):
    privacy.erased(resource_id="u2")
    assert desk.try_report(target="new", content=POST).status_code == 403
    assert event_types("post", "new") == []


def test_erased_members_text_is_still_refused(desk):
    privacy.erased()
    for target in ("new", "p1"):
        assert desk.try_report(target=target, content=POST).json()["gate"] == "erased_member"
    assert not Report.objects.exists()


def test_post_made_while_suspended_is_recorded_and_shown_as_such(desk, admin_as):
    desk.suspend()
    assert b"posted while suspended" in case_page(admin_as, desk.report(target="new", content=POST)).content
    older = desk.report(target="old", content=POST, content_occurred_at=ago(days=1))
    assert b"while suspended" not in case_page(admin_as, older).content


def test_key_repeats_a_report_and_keeps_no_digest_of_its_content(desk):
    body = {"target_type": "post", "target_id": "new", "reporter_id": "u2", "reason": "spam", "content": POST}
    first = made(desk.platform.post("reports/", body, key="k"))
    assert made(desk.platform.post("reports/", body, key="k"), 200)["id"] == first["id"]
    other = body | {"content": POST | {"body": "Other"}}
    assert desk.platform.post("reports/", other, key="k").status_code == 409
    privacy.erased()
    assert desk.platform.post("reports/", other, key="k").status_code == 200


def message(text, **more):
    return {
        "target": "m1",
        "target_type": "content.item",
        "content": {"kind": "message", "fields": {"text": text}} | more,
    }


def test_older_report_or_edit_changes_nothing_of_what_a_report_brought_and_the_case_has_both(desk, admin_as):
    report = desk.report(**message("Newer", private=True, category_id="b"), occurred_at=ago(hours=1))
    desk.report("u3", **message("Older", private=False, category_id="a"), occurred_at=ago(hours=5))
    content = case_page(admin_as, report).context["content"]
    assert (content["texts"], content["others"], content["diffs"]) == ([("Text", "Newer")], [[("Text", "Older")]], [])
    record(item_fact("updated", "m1", {"fields": {"text": "Newer"}, "private": False}, occurred_at=ago(hours=30)))
    assert desk.state("content.item", "m1").items() >= {"private": True, "category_id": "b"}.items()


def test_case_has_a_text_that_was_reported_and_then_edited_away(desk, admin_as):
    report = desk.report(**message("Hello", private=True))
    desk.report("u3", **message("A threat", category_id="chat", parent_type="room", parent_id="r1"))
    record(item_fact("updated", "m1", {"fields": {"text": "A typo"}}))
    assert case_page(admin_as, report).context["content"]["others"] == [[("Text", "A threat")]]
    assert desk.state("content.item", "m1").items() >= {"parent_id": "r1", "category_id": "chat"}.items()


def test_case_shows_the_text_that_came_with_it_whenever_the_ledger_heard_of_that(desk, admin_as):
    record(post("p2", "Innocent", occurred_at=ago(days=1)), edit("p2", POST["body"]))
    report = desk.report(target="p2", content=POST, occurred_at=ago(hours=3))
    assert case_page(admin_as, report).context["content"]["texts"] == [(None, POST["body"])]
