import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger import entities
from ledger.formats.ids import new_id
from ledger.recorder import record
from moderation.content.models import Post
from moderation.services import actions
from tests.support.accounts import refusal
from tests.support.background import drift, in_thread, wait_until_blocked
from tests.support.database import count_events
from tests.support.facts import fact, post
from tests.support.moderating import done, event_types, made


def test_authors_undelete_never_unhides(desk):
    hide = desk.act()
    record(fact("post.deleted", "p1"), fact("post.undeleted", "p1"))
    assert (desk.state()["hidden"], desk.state()["deleted"]) == (True, False)
    record(fact("post.deleted", "p1"))
    done(desk.reverse(hide))
    assert (desk.state()["hidden"], desk.state()["deleted"]) == (False, True)


def test_hiding_and_locking_a_thread_are_independent(desk):
    desk.act("hide", "t1", "thread"), desk.act("lock", "t1", "thread"), desk.act("restore", "t1", "thread")
    state = desk.state("thread", "t1")
    assert (state["hidden"], state["locked"]) == (False, True)
    assert "title_changed_at" not in state


def test_effect_names_its_action_target_and_reason(desk):
    hide = desk.act()
    assert done(desk.platform.get("history/post/p1/"))["results"][-1]["payload"] == {
        "moderation_action_id": hide["id"],
        "target_type": "post",
        "target_id": "p1",
        "reason": "It is an advert",
    }


def test_reversal_waits_for_the_last_action_that_calls_for_the_effect(desk):
    first, second = desk.act(), desk.act()
    assert done(desk.reverse(second))["status"] == "reversed"
    assert desk.state()["hidden"] is True
    done(desk.reverse(first))
    assert event_types("post", "p1") == ["post.created", "post.hidden", "post.hidden", "post.restored"]
    assert refusal(desk.reverse(first))[:2] == (409, "invalid_transition")


def test_of_two_moderators_who_hide_at_once_the_second_is_told(desk):
    with transaction.atomic():
        actions.take_action(action="hide", target_type="post", target_id="p1", reason="Spam")
        second = in_thread(desk.try_act)
        wait_until_blocked()
    assert refusal(second.result())[:2] == (409, "invalid_transition")
    assert count_events("post.hidden") == 1


def test_reversing_a_restore_hides_again(desk):
    desk.act()
    done(desk.reverse(desk.act("restore")))
    assert desk.state()["hidden"] is True


@settings(max_examples=15)
@given(st.lists(st.sampled_from(["hide", "restore", 0, 1, 2]), max_size=8))
def test_post_is_hidden_exactly_when_its_latest_standing_action_hides(steps):
    post_id, standing = new_id(), []
    record(post(post_id))
    for step in steps:
        if isinstance(step, int) and standing:
            actions.reverse_action(action_id=standing.pop(step % len(standing)).id, reason="x")
        elif step == "hide" or (step == "restore" and standing and standing[-1].action == "hide"):
            standing.append(actions.take_action(action=step, target_type="post", target_id=post_id, reason="x"))
        assert entities.get(Post, post_id).hidden == bool(standing and standing[-1].action == "hide")


def test_warning_for_a_post_goes_to_its_author(desk):
    warning = desk.act("warn")
    assert warning["user_id"] == "u1"
    assert event_types("moderation_action", warning["id"]) == ["moderation_action.taken", "user.warned"]


@pytest.mark.parametrize(
    ("wrong", "expected"),
    [
        ({"target": "nowhere"}, (404, "not_found", "target_id")),
        ({"action": "lock"}, (400, "invalid", "target_type")),
        ({"action": "restore"}, (409, "invalid_transition", None)),
        ({"action": "warn", "target": "orphan"}, (400, "invalid", "target_id")),
        ({"reason": ""}, (400, "invalid", "reason")),
        ({"rule": "unwritten"}, (400, "invalid", "rule")),
        ({"expected_version": 7}, (409, "version_conflict", "expected_version")),
    ],
)
def test_bad_action_gets_a_clear_error_and_records_nothing(desk, wrong, expected):
    record(post("orphan", author=None))
    before = count_events()
    assert refusal(desk.try_act(**wrong)) == expected
    assert count_events() == before


def test_platform_cannot_append_a_moderators_event(desk):
    forged = {"event_type": "post.restored", "aggregate_type": "post", "aggregate_id": "p1", "payload": {}}
    assert refusal(desk.platform.post("events/", forged))[:2] == (403, "reserved_event_type")


def test_bulk_action_previews_reports_on_each_item_and_reverses_as_a_batch(desk):
    record(post("p2"), post("p3"), post("p4"))
    desk.act(target="p2")
    selection = {"action": "hide", "target_type": "post", "target_ids": ["p1", "p2", "p3", "p3", "p4", "gone"]}
    before = count_events()
    assert done(desk.ann.post("bulk-actions/preview/", selection))["count"] == 3
    assert refusal(desk.ann.post("bulk-actions/", selection)) == (400, "invalid", "reason")
    stale = desk.ann.post("bulk-actions/", selection | {"reason": "Spam", "expected_count": 4})
    assert refusal(stale) == (409, "version_conflict", "expected_count")
    assert count_events() == before

    batch = made(desk.ann.post("bulk-actions/", selection | {"reason": "Spam", "expected_count": 3}))
    assert {item["target_id"]: item.get("detail", item["status"]) for item in batch["items"]} == {
        **dict.fromkeys(["p1", "p3", "p4"], "active"),
        "p2": "The post is already hidden.",
        "gone": "There is no such post.",
    }
    desk.act(target="p3")
    done(desk.reverse({"id": batch["items"][0]["moderation_action_id"]}))
    undo = f"bulk-actions/{batch['id']}/reverse/"
    assert done(desk.ann.post(undo, {"reason": "Wrong list"}))["status"] == "reversed"
    assert set(Post.objects.filter(hidden=True).values_list("id", flat=True)) == {"p2", "p3"}
    assert refusal(desk.ann.post(undo, {"reason": "Again"}))[0] == 409
    assert drift() == []


def test_bulk_action_takes_all_of_an_authors_posts_and_no_others(desk):
    record(*(post(f"s{number}", author="spammer") for number in range(300)))
    body = {"action": "hide", "target_type": "post", "author_user_id": "spammer", "reason": "Spam"}
    assert made(desk.ann.post("bulk-actions/", body))["applied"] == 300
    assert list(Post.objects.filter(hidden=False).values_list("id", flat=True)) == ["p1"]


def test_bulk_action_past_the_limit_is_refused(desk):
    body = {"action": "hide", "target_type": "post", "target_ids": list(range(1001)), "reason": "Spam"}
    assert refusal(desk.ann.post("bulk-actions/", body)) == (413, "too_large", "target_ids")


def test_bulk_hide_closes_the_free_cases_and_its_reversal_reopens_them(desk):
    def statuses():
        return [desk.read(f"reports/{report['id']}/")["status"] for report in filed]

    record(post("p2"), post("p3"))
    filed = [desk.report(), desk.report("u3"), desk.report(target="p2"), desk.report(target="p3")]
    done(desk.ben.post(f"reports/{filed[2]['id']}/assign/"))
    done(desk.ben.post(f"reports/{filed[3]['id']}/escalate/"))
    body = {"action": "hide", "target_type": "post", "author_user_id": "u1", "reason": "Spam"}
    batch = made(desk.ann.post("bulk-actions/", body))
    assert statuses() == ["resolved", "resolved", "assigned", "open"]

    done(desk.ben.post(f"reports/{filed[2]['id']}/resolve/", {"resolution": "upheld"}))
    done(desk.ann.post(f"bulk-actions/{batch['id']}/reverse/", {"reason": "Wrong member"}))
    assert statuses() == ["open", "open", "resolved", "open"]
    assert [case["report_count"] for case in desk.read("cases/", status="open", target_id="p1")] == [2]
    assert drift() == []
