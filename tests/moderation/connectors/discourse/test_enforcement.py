from datetime import timedelta

import pytest
from django.utils import timezone

from ledger.recorder import record
from ledger.runtime import context
from moderation.connectors import sender
from moderation.connectors.discourse import Discourse
from moderation.connectors.models import Enforcement
from moderation.content.models import Post, Thread
from moderation.models import Action, Case, Report, Suspension
from moderation.services import suspensions
from tests.support import connecting, privacy
from tests.support.accounts import refusal
from tests.support.background import drift
from tests.support.database import count_events
from tests.support.delivery import deliver
from tests.support.discourse import ACT_AND_HANG_UP, FORBIDDEN, HANG_UP, KEY
from tests.support.discourse_forum import days_ago
from tests.support.facts import post
from tests.support.moderating import done, made


def status(desk, decision):
    return desk.read(f"{'actions' if 'action' in decision else 'suspensions'}/{decision['id']}/")["enforcement"]


def from_elsewhere():
    return Action.objects.exclude(external_id=None).count() + Suspension.objects.exclude(external_id=None).count()


@pytest.mark.parametrize(
    ("action", "target", "is_in_force"),
    [
        ("hide", ("forum:2", "post"), lambda forum: forum.reply["deleted_at"]),
        ("hide", ("forum:1", "post"), lambda forum: forum.first["hidden"] and not forum.topic["deleted_at"]),
        ("hide", ("forum:1", "thread"), lambda forum: forum.topic["deleted_at"]),
        ("lock", ("forum:1", "thread"), lambda forum: forum.topic["closed"]),
    ],
    ids=["reply", "first post", "topic", "lock"],
)
def test_an_action_and_its_reversal_take_effect_there_and_their_echoes_are_nothing(
    forum, desk, action, target, is_in_force
):
    taken = desk.act(action, *target)
    assert taken["enforcement"] == "pending"
    connecting.enforce()
    assert (bool(is_in_force(forum)), status(desk, taken)) == (True, "enforced")
    echoes = forum.lose_hooks()
    forum.deliver(echoes)
    connecting.poll("forum")
    assert done(desk.reverse(taken))["enforcement"] == "pending"
    forum.enforce_and_echo()
    forum.deliver(echoes)
    assert (bool(is_in_force(forum)), status(desk, taken), len(forum.writes)) == (False, "enforced", 2)
    assert (from_elsewhere(), count_events("%.deleted"), Report.objects.count()) == (0, 0, 0)


def test_a_decision_with_no_connection_has_no_enforcement(forum, desk):
    record(post("p1"), post("other:1"))
    assert [desk.act("hide", target)["enforcement"] for target in ("p1", "other:1")] == [None, None]
    connecting.enforce()
    assert not Enforcement.objects.exists()


def test_until_a_decision_is_enforced_polling_does_not_take_the_difference_for_a_new_one(forum, desk):
    forum.faults = [("DELETE", "/posts", FORBIDDEN), ("PUT", "/admin", FORBIDDEN)]
    desk.act("hide", "forum:2")
    desk.suspend("forum:2")
    for step in (lambda: None, deliver, connecting.enforce):
        step()
        connecting.poll("forum")
        assert (from_elsewhere(), Post.objects.get(id="forum:2").hidden) == (0, True)


def test_a_moderator_there_can_undo_ours(forum, desk):
    desk.act("lock", "forum:1", "thread")
    forum.enforce_and_echo()
    forum.topic["closed"] = False
    connecting.poll("forum")
    connecting.enforce()
    assert (Thread.objects.get().locked, from_elsewhere(), len(forum.writes)) == (False, 1, 1)


def test_a_hide_stays_there_while_another_stands_and_one_undone_in_time_is_never_sent(forum, desk):
    done(desk.reverse(desk.act("hide", "forum:1")))
    first, _ = desk.act("hide", "forum:2"), desk.act("hide", "forum:2")
    connecting.enforce()
    done(desk.reverse(first))
    connecting.enforce()
    assert forum.writes == ["DELETE /posts/2.json"]


def test_a_warning_is_a_message_with_the_statement_of_reasons(forum, desk):
    warning = desk.act("warn", "forum:2", reason="You wrote <b>[this](http://x.example)</b>")
    forum.enforce_and_echo()
    topic, message = forum.topics[2], forum.posts[3]["raw"]
    assert (topic["is_warning"], topic["details"]["allowed_users"][1]["username"]) == (True, "bob")
    for part in ("You received a warning.", r"\<b\>\[this\]", "The rule:", "You can appeal", warning["id"]):
        assert part in message
    assert (from_elsewhere(), Post.objects.count()) == (0, 2)


def test_a_suspension_has_its_end_and_a_short_reason_and_is_lifted_when_revoked(forum, desk):
    suspension = desk.suspend("forum:2", reason="Adverts. " * 100, valid_to=days_ago(-7))
    forum.enforce_and_echo()
    assert forum.bob["suspended_till"][:19] == suspension["valid_to"][:19]
    assert ("Adverts. " * 100).strip() in next(one for one in forum.requests if one.method == "PUT").form["message"]
    done(desk.ann.post(f"suspensions/{suspension['id']}/revoke/", {"reason": "Mercy"}))
    forum.enforce_and_echo()
    assert ("suspended_till" in forum.bob, status(desk, suspension), from_elsewhere()) == (False, "enforced", 0)


def test_of_overlapping_suspensions_the_platform_has_the_latest_end(forum, desk):
    week = desk.suspend("forum:2", valid_to=days_ago(-7))
    forum.enforce_and_echo()
    for_ever = desk.suspend("forum:2")
    forum.enforce_and_echo()
    assert forum.bob["suspended_till"] > "2900"
    done(desk.ann.post(f"suspensions/{for_ever['id']}/revoke/", {"reason": "Too harsh"}))
    forum.enforce_and_echo()
    assert (forum.bob["suspended_till"][:19], from_elsewhere()) == (week["valid_to"][:19], 0)


@pytest.mark.parametrize("lengthened_there", [False, True])
def test_the_end_of_a_suspension_lifts_it_there_unless_it_was_made_longer(forum, desk, lengthened_there):
    desk.suspend("forum:2", valid_to=days_ago(-1))
    connecting.enforce()
    if lengthened_there:
        forum.suspend(forum.bob, days_ago(-30), "Worse")
    with context.as_of(timezone.now() + timedelta(days=2)):
        assert suspensions.record_expiries() == 1
        connecting.enforce()
    assert ("suspended_till" in forum.bob) == lengthened_there


@pytest.mark.parametrize(("fault", "shown"), [((502, ""), None), (FORBIDDEN, "failed")])
def test_a_suspension_that_ran_out_without_taking_effect_is_never_called_enforced(forum, desk, fault, shown):
    forum.faults = [("PUT", "/admin", fault)]
    suspension = desk.suspend("forum:2", valid_to=days_ago(-1))
    connecting.enforce()
    with context.as_of(timezone.now() + timedelta(days=2)):
        suspensions.record_expiries()
        connecting.enforce()
    assert (status(desk, suspension), desk.read("enforcements/", waiting="true"), len(forum.writes)) == (shown, [], 1)


def test_a_silence_there_is_a_suspension_that_can_be_revoked_here(forum, desk):
    forum.bob.update(silenced_till=days_ago(-3), silence_reason="Cool off")
    connecting.poll("forum")
    done(desk.ann.post(f"suspensions/{Suspension.objects.get(reason='Cool off').id}/revoke/", {"reason": "Mercy"}))
    connecting.enforce()
    assert forum.writes == ["PUT /admin/users/2/unsilence"]


@pytest.mark.parametrize(("resolution", "closed_as"), [("upheld", 1), ("dismissed", 2), ("duplicate", 3)])
def test_deciding_a_case_closes_its_flag_once_through_a_conflict(forum, desk, resolution, closed_as):
    flagged = forum.flag(forum.reply, forum.cy)
    forum.flag(forum.reply, forum.ann)
    forum.deliver()
    forum.faults = [("PUT", "/review", (409, {}))]
    done(desk.resolve({"case_id": Case.objects.get().id}, resolution))
    connecting.enforce()
    forum.enforce_and_echo()
    assert (flagged["status"], Enforcement.objects.get().status, Case.objects.count()) == (closed_as, "enforced", 1)

    forum.flag(forum.reply, forum.cy)
    forum.deliver()
    done(desk.resolve({"case_id": Case.objects.get(status="open").id}, "dismissed"))
    connecting.enforce()
    assert flagged["status"] == 2


@pytest.mark.parametrize("fault", [HANG_UP, ACT_AND_HANG_UP, (503, "Busy"), "crash"])
def test_a_retry_never_acts_twice(forum, desk, monkeypatch, fault):
    if fault == "crash":
        real, crashed = sender._record, set()

        def crash_once(one, answer):
            if one.id not in crashed:
                crashed.add(one.id)
                raise RuntimeError
            real(one, answer)

        monkeypatch.setattr(sender, "_record", crash_once)
    else:
        forum.faults = [(method, "/", fault) for method in ("POST", "PUT", "DELETE")]
    decisions = [desk.act("warn", "forum:2"), desk.act("hide", "forum:2"), desk.suspend("forum:2")]
    for _ in range(4):
        connecting.enforce()
    assert [status(desk, one) for one in decisions] == ["enforced"] * 3
    assert sorted(hook.name for hook in forum.hooks) == [
        "post_created",
        "post_destroyed",
        "topic_created",
        "user_suspended",
    ]


@pytest.mark.parametrize(
    ("fault", "message"),
    [({"is_down": True}, "not answering"), ({"key": "another"}, "refused the key"), ({"allowance": 0}, "")],
)
def test_while_the_platform_cannot_be_asked_decisions_and_flags_wait(forum, desk, fault, message):
    forum.flag(forum.first, forum.cy)
    vars(forum).update(fault)
    hide = desk.act("hide", "forum:2")
    forum.deliver()
    connecting.enforce()
    trouble = forum.health()["trouble"]
    assert (status(desk, hide), message in trouble, bool(trouble)) == ("pending", True, bool(message))
    vars(forum).update(is_down=False, key=KEY, allowance=None)
    forum.enforce_and_echo()
    assert (status(desk, hide), Report.objects.count(), forum.health()["trouble"]) == ("enforced", 1, "")


@pytest.mark.parametrize("fault", [{"key": "another"}, {"is_admin": False}, {"is_misrouted": True}])
def test_a_404_to_a_key_that_is_shut_out_does_not_mean_gone(forum, desk, api, fault):
    flagged, suspension = forum.flag(forum.first, forum.cy), desk.suspend("forum:2")
    forum.enforce_and_echo()
    privacy.erased("user", "forum:3")
    vars(forum).update(fault)
    done(desk.ann.post(f"suspensions/{suspension['id']}/revoke/", {"reason": "Mercy"}))
    done(desk.resolve({"case_id": Case.objects.get().id}))
    made(api("privacy_officer").post("anonymisations/", {"user_id": "forum:3"}), 202)
    desk.act("hide", "forum:2")
    forum.ann["name"] = "Ann B."
    forum.send("user_updated", forum.ann)
    forum.deliver()
    connecting.enforce()
    assert (Enforcement.objects.filter(status="pending").count(), count_events("user.deleted")) == (4, 0)
    assert "refused the key" in forum.health()["trouble"]
    vars(forum).update(key=KEY, is_admin=True, is_misrouted=False)
    forum.enforce_and_echo()
    assert (flagged["status"], "suspended_till" in forum.bob, forum.cy["username"]) == (1, False, "anon1")
    assert forum.reply["deleted_at"]
    assert (desk.state("user", "forum:1")["display_name"], from_elsewhere()) == ("Ann B.", 0)


def test_a_reply_that_its_author_deleted_is_removed_so_that_they_cannot_bring_it_back(forum, desk):
    forum.reply["user_deleted"] = True
    desk.act("hide", "forum:2")
    connecting.enforce()
    assert forum.reply["deleted_by"]["username"] == "system"


@pytest.mark.parametrize("how", ["edit", "undelete"])
def test_a_hide_that_its_author_undoes_stands_and_is_listed(forum, desk, how):
    there = forum.first if how == "edit" else forum.reply
    if how == "undelete":
        forum.destroy(there, forum.bob)
    hide = desk.act("hide", f"forum:{there['id']}")
    forum.enforce_and_echo()
    there["hidden"] = False
    forum.edit(there, "Snake oil!") if how == "edit" else forum.recover(there)
    forum.enforce_and_echo()
    assert (status(desk, hide), from_elsewhere(), Post.objects.get(hidden=True).id) == ("manual", 0, hide["target_id"])
    done(desk.ann.post(f"enforcements/{Enforcement.objects.get().id}/retry/"))
    forum.enforce_and_echo()
    assert (status(desk, hide), bool(there["hidden"] or there["deleted_at"])) == ("enforced", True)


@pytest.mark.parametrize("theirs", ["silence", "suspension", "suspension over two of ours"])
def test_revoking_ours_leaves_and_records_a_sanction_made_there(forum, desk, theirs):
    if "two" in theirs:
        desk.suspend("forum:2", valid_to=days_ago(-2))
    ours = desk.suspend("forum:2", valid_to=days_ago(-7))
    connecting.enforce()
    till = days_ago(-30)
    forum.bob.update(silenced_till=till) if theirs == "silence" else forum.suspend(forum.bob, till, "Worse")
    done(desk.ann.post(f"suspensions/{ours['id']}/revoke/", {"reason": "Mercy"}))
    forum.enforce_and_echo()
    assert {forum.bob.get("silenced_till"), forum.bob.get("suspended_till")} == {till, None}
    assert Suspension.objects.exclude(external_id=None).get().valid_to.isoformat()[:19] == till[:19]


@pytest.mark.parametrize("hidden_by_us", [False, True])
def test_a_dismissal_shows_a_post_that_flags_hid_but_not_one_that_we_hid(forum, desk, hidden_by_us):
    if hidden_by_us:
        desk.act("hide", "forum:1")
        connecting.enforce()
    forum.first["hidden"] = True
    forum.flag(forum.first, forum.cy)
    forum.deliver()
    done(desk.resolve({"case_id": Case.objects.get().id}, "dismissed"))
    forum.enforce_and_echo()
    assert (forum.first["hidden"], Post.objects.get(id="forum:1").hidden) == (hidden_by_us, hidden_by_us)


def test_one_that_always_breaks_the_platform_holds_up_no_other_and_ends_in_the_list(forum, desk):
    forum.faults = [("DELETE", "/posts/2", (500, "Oops"))] * 9
    decisions = desk.act("hide", "forum:2"), desk.suspend("forum:2")
    connecting.enforce()
    connecting.enforce()
    assert [status(desk, one) for one in decisions] == ["pending", "enforced"]
    for _ in range(sender.MOST_TRIES):
        connecting.enforce()
        assert forum.health()["trouble"] == ""
    (failed,) = desk.read("enforcements/", waiting="true")
    assert (failed["status"], failed["summary"].endswith("It gave the status 500.")) == ("failed", True)


def test_a_refusal_waits_in_the_list_with_its_answer_until_it_is_retried(forum, desk, admin_as):
    forum.faults = [("PUT", "/admin", (422, {"errors": ["<b>bob</b> is staff"]}))]
    suspension = desk.suspend("forum:2")
    connecting.enforce()
    (failed,) = desk.read("enforcements/", waiting="true")
    assert (status(desk, suspension), "bob</b> is staff" in failed["answer"]) == ("failed", True)
    moderator = admin_as("moderator")
    assert "Suspend member forum:2" in moderator.get("/admin/connectors/enforcement/").text
    for path in (f"moderation/suspension/{suspension['id']}", f"connectors/enforcement/{failed['id']}"):
        assert "&lt;b&gt;bob&lt;/b&gt; is staff" in moderator.get(f"/admin/{path}/change/").text
    moderator.post(f"/admin/connectors/enforcement/{failed['id']}/do/retry/")
    connecting.enforce()
    assert (status(desk, suspension), desk.read("enforcements/", waiting="true")) == ("enforced", [])
    assert refusal(desk.ann.post(f"enforcements/{failed['id']}/retry/"))[0] == 409
    assert drift() == []


def test_the_platforms_answer_is_erased_with_its_member(forum, desk):
    forum.faults = [("PUT", "/admin", (422, {"errors": ["bob is staff"]}))]
    desk.suspend("forum:2")
    connecting.enforce()
    privacy.erased("user", "forum:2")
    assert (Enforcement.objects.get().answer, Enforcement.objects.get().status) == (None, "failed")


@pytest.mark.parametrize(("step", "then"), [("done", "enforced"), ("give-up", "manual"), ("reversal", "manual")])
def test_what_has_no_call_waits_with_a_link_until_somebody_deals_with_it(forum, desk, step, then):
    forum.bob["name"] = "Snake Oil Ltd"
    connecting.poll("forum")
    hide = desk.act("hide", "forum:2", "user")
    connecting.enforce()
    (manual,) = desk.read("enforcements/", waiting="true")
    assert (status(desk, hide), manual["url"]) == ("manual", f"{forum.url}/u/bob")
    done(desk.reverse(hide) if step == "reversal" else desk.ann.post(f"enforcements/{manual['id']}/{step}/"))
    connecting.enforce()
    assert (status(desk, hide), desk.read(f"enforcements/{manual['id']}/")["waiting"]) == (then, False)


def test_each_form_says_what_cannot_be_undone_there(forum, desk, admin_as, monkeypatch):
    monkeypatch.setattr(Discourse, "cautions", {"hide": "It is for ever.", "suspend": "It deletes data."})
    record(post("p1"))
    moderator = admin_as("moderator")
    bulk = {"action": "hide", "target_type": "post", "target_ids": "forum:2", "reason": "Spam", "rule": "general"}
    pages = {
        f"queue/{desk.report('forum:3', 'forum:2')['case_id']}/": (True, True),
        f"queue/{desk.report('u2', 'p1')['case_id']}/": (False, False),
        "act/hide/post/forum:2/": (True, False),
        "act/warn/post/forum:2/": (False, False),
        "suspend/forum:2/": (False, True),
        "spam/forum:2/": (True, True),
        "action/do/take": (True, False),
        "suspension/do/suspend": (False, True),
    }
    shown = {path: moderator.get(f"/admin/moderation/{path}").text for path in pages}
    assert {path: ("for ever." in text, "deletes data." in text) for path, text in shown.items()} == pages
    assert "for ever." in moderator.post("/admin/moderation/bulk/", bulk).text
