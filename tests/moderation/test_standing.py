"""Every screen, count and statement gives the same answer to whether a sanction stands."""

import pytest
from django.contrib.admin.utils import quote

from ledger.recorder import record
from moderation.queries import standing
from tests.support import uploads
from tests.support.accounts import refusal
from tests.support.background import drift
from tests.support.database import sql
from tests.support.facts import post
from tests.support.moderating import done, made
from tests.support.privacy import erased


def statement(desk, decision):
    return done(desk.platform.get(f"statements/{decision['id']}/"))


def fetched(desk, file_id):
    answer = desk.platform.get(f"attachments/{file_id}/content/")
    answer.getvalue()
    return answer.status_code


def send(client, model, entity, command, **fields):
    url = f"/admin/moderation/{model}/{quote(entity['id'])}/do/{command}/"
    return client.get(url).text, client.post(url, {"reason": "A mistake"} | fields, follow=True).text


def test_restored_post_counts_nowhere_until_the_restore_is_reversed(desk, admin_as):
    hide, _ = desk.act(), desk.report()
    client = admin_as("moderator")

    def answers():
        return (
            standing.counts(["u1"])["u1"],
            "1 sanction" in client.get("/admin/moderation/queue/").text,
            client.get("/admin/moderation/action/", {"status": "active", "action__exact": "hide"})
            .context["cl"]
            .result_count,
            done(desk.ann.get(f"actions/{hide['id']}/"))["stands"],
            desk.read("actions/", action="hide")[0]["stands"],
            statement(desk, hide)["still_restricted"],
            statement(desk, hide)["appeal"]["open"],
        )

    assert answers() == (True,) * 7
    restore = desk.act("restore")
    assert answers() == (False,) * 7
    assert refusal(desk.try_appeal(hide))[0] == 409
    done(desk.reverse(restore))
    assert answers() == (True,) * 7


def test_undoing_one_of_two_says_before_and_after_that_the_other_stands(desk, admin_as):
    client, hides, suspensions = admin_as("moderator"), [desk.act(), desk.act()], [desk.suspend(), desk.suspend()]
    for model, command, (first, second), stays, gone in (
        ("action", "reverse", hides, "The post stays hidden", "The post is not hidden."),
        ("suspension", "revoke", suspensions, "still suspended indefinitely", "The member is not suspended."),
    ):
        before, after = send(client, model, first, command)
        assert ("This will still stand" in before, stays in after) == (True, True)
        assert statement(desk, first)["still_restricted"]
        before, after = send(client, model, second, command)
        assert ("This will still stand" in before, gone in after) == (False, True)
        assert not statement(desk, first)["still_restricted"]


@pytest.mark.parametrize("undo", ["reverse", "restore", "revoke"])
def test_appeal_cannot_uphold_what_was_undone(desk, admin_as, undo):
    decision = desk.suspend() if undo == "revoke" else desk.act()
    appeal = desk.appeal(decision)
    if undo == "restore":
        desk.act("restore")
    else:
        done(
            desk.ann.post(
                f"{'suspensions' if undo == 'revoke' else 'actions'}/{decision['id']}/{undo}/", {"reason": "x"}
            )
        )
    assert 'value="upheld"' not in admin_as("moderator").get(f"/admin/moderation/appeal/{appeal['id']}/change/").text
    assert refusal(desk.judge(appeal, "upheld")) == (409, "invalid_transition", "outcome")
    done(desk.judge(appeal))


def test_one_reporters_win_reopens_the_case_for_all_and_settles_their_appeals(desk):
    reports = [desk.report(reporter) for reporter in ("u2", "u3", "u4")]
    done(desk.resolve(reports[0], "dismissed"))
    first, second = desk.appeal(reports[0], "u2"), desk.appeal(reports[1], "u3")
    done(desk.judge(first))
    assert [(case["id"], case["status"], case["report_count"]) for case in desk.read("cases/")] == [
        (reports[0]["case_id"], "open", 3)
    ]
    assert {report["status"] for report in desk.read("reports/")} == {"open"}
    assert done(desk.ann.get(f"appeals/{second['id']}/"))["status"] == "overturned"


def test_appeal_shows_all_of_its_decisions_measures_and_can_undo_them_together(desk, admin_as):
    done(desk.resolve(desk.report(), actions=["hide", "warn", "suspend"], reason="An advert"))
    appeal, other = desk.appeal(desk.read("suspensions/")[0]), desk.appeal(desk.read("actions/", action="hide")[0])
    client = admin_as("moderator")
    shown = client.get(f"/admin/moderation/appeal/{appeal['id']}/change/").text.partition("Decided with it")[2]
    assert all(words in shown.partition("Your decision")[0] for words in ("Hide post p1", "Warning"))
    send(client, "appeal", appeal, "decide", outcome="overturned", all_measures="on")
    assert (standing.counts(["u1"])["u1"], desk.state()["hidden"]) == (0, False)
    assert done(desk.ann.get(f"appeals/{other['id']}/"))["status"] == "overturned"


def test_lock_for_a_reply_concerns_its_author_and_never_the_threads_starter(desk):
    record(post("p2", author="u3"))
    done(desk.resolve(desk.report(target="p2"), actions=["lock"], reason="You insulted Zed"))
    assert (desk.read("statements/", user_id="u1"), standing.counts(["u1", "u3"])) == ([], {"u3": 1})
    (theirs,) = desk.read("statements/", user_id="u3")
    assert theirs["summary"] == "The thread that you posted in was closed to new posts."
    erased("user", "u3")
    assert (
        "Zed"
        not in desk.ann.get("events/", limit=1000).text
        + desk.ann.get("actions/").text
        + desk.ann.get("history/thread/t1/").text
    )
    assert desk.state("thread", "t1")["locked"]


def test_lock_that_the_first_release_put_on_the_starter_is_off_their_record(desk):
    record(post("p2", author="u3"))
    done(desk.resolve(desk.report(target="p2"), actions=["lock"], reason="You insulted Zed"))
    sql("UPDATE moderation_action SET user_id = 'u1', own_target = true")
    assert (desk.read("statements/", user_id="u1"), standing.counts(["u1"])) == ([], {})
    assert desk.platform.get(f"statements/{desk.read('actions/')[0]['id']}/").status_code == 404


@pytest.mark.parametrize(
    ("resolution", "measures", "status"), [("duplicate", [], 201), ("upheld", [], 201), ("fine", ["warn"], 409)]
)
def test_report_closed_with_no_action_can_be_appealed_whatever_its_label(desk, resolution, measures, status):
    report = desk.report()
    done(desk.resolve(report, resolution, actions=measures, reason="Reviewed"))
    assert desk.try_appeal(report, "u2").status_code == status


def test_hide_on_a_files_case_hides_the_file_and_not_its_post(desk):
    file_id = uploads.scanned(b"A flyer", "flyer.txt", "u1", "p1").id
    done(desk.resolve(desk.report(target=file_id, target_type="attachment"), actions=["hide"], reason="An advert"))
    assert (fetched(desk, file_id), desk.state()["hidden"]) == (403, False)
    assert desk.read("statements/")[0]["summary"] == "Your attachment was hidden from other members."
    desk.act("restore", file_id, "attachment")
    assert fetched(desk, file_id) == 200


@pytest.mark.parametrize("ended_by", ["appeal", "release"])
def test_quarantine_has_a_statement_and_an_appeal(desk, ended_by):
    file_id = uploads.scanned(b"A flyer", "flyer.txt", "u1", "p1").id
    done(desk.ann.post(f"attachments/{file_id}/quarantine/", {"reason": "An advert"}))
    (given,) = desk.read("statements/", user_id="u1")
    assert (given["facts"], given["appeal"]["open"], given["automated"]) == ("An advert", True, False)
    assert desk.try_act("restore", file_id, "attachment").status_code == 409
    done(
        desk.judge(desk.appeal(given))
        if ended_by == "appeal"
        else desk.ann.post(f"attachments/{file_id}/release/", {"reason": "Fine"})
    )
    assert done(desk.platform.get(f"attachments/{file_id}/"))["status"] == "available"
    assert (fetched(desk, file_id), statement(desk, given)["status"]) == (
        200,
        "reversed",
    )
    assert not drift()


def test_blocked_file_is_not_waiting_for_review_and_its_release_tells_of_the_block(desk, admin_as):
    file_id, client = uploads.scanned(b"A flyer", "flyer.txt", "u1").id, admin_as("moderator")
    done(desk.ann.post(f"attachments/{file_id}/quarantine/", {"reason": "An advert"}))
    assert done(desk.ann.post(f"attachments/{file_id}/block-hash/"))["blocked"]
    copy = uploads.scanned(b"A flyer", "copy.txt", "u2")
    assert [each["automated"] for each in desk.read("statements/", user_id="u2")] == [True]
    assert [len(client.get(f"/admin/quarantine/{query}").context["tiles"]) for query in ("", "?blocked")] == [0, 2]
    url = f"/admin/attachments/attachment/{copy.id}/do/release/"
    assert "A moderator blocked this file" in client.get(url).text
    assert "Its hash is still blocked" in client.post(url, {"reason": "Fine"}, follow=True).text


def test_members_record_pages_through_every_decision_with_its_way_to_undo(desk, admin_as):
    record(*(post(f"s{n}") for n in range(55)))
    made(
        desk.ann.post(
            "bulk-actions/", {"action": "hide", "target_type": "post", "author_user_id": "u1", "reason": "Spam"}
        )
    )
    desk.appeal(desk.suspend())
    desk.report()
    client, url = admin_as("moderator"), "/admin/moderation/record/u1/"
    first = client.get(url)
    rest = client.get(url, {"before": first.context["older"]})
    assert [(first.text + rest.text).count(f"/do/{command}/") for command in ("reverse", "revoke")] == [56, 1]
    assert [len(client.get(url, {"tab": tab}).context["rows"]) for tab in ("appeals", "cases")] == [1, 1]
    assert "/do/reverse/" not in admin_as("auditor").get(url).text


def test_reason_for_unlocking_is_about_the_member_whom_the_lock_concerned(desk):
    record(post("p2", author="u3"))
    done(desk.resolve(desk.report(target="p2"), actions=["lock"], reason="Rude"))
    assert desk.act("unlock", "t1", "thread", reason="They apologised to Zed")["user_id"] == "u3"
    erased("user", "u3")
    assert "Zed" not in desk.ann.get("actions/").text + desk.ann.get("history/thread/t1/").text


def test_undoing_a_blocked_files_quarantine_tells_of_the_block_before_and_after(desk, admin_as):
    file_id = uploads.quarantined(b"A flyer", "flyer.txt", "u1").id
    done(desk.ann.post(f"attachments/{file_id}/block-hash/"))
    before, after = send(admin_as("moderator"), "action", desk.read("actions/")[0], "reverse")
    assert ("A moderator blocked this file" in before, "Its hash is still blocked" in after) == (True, True)


def test_restoring_says_what_else_keeps_it_out_of_sight(desk, admin_as):
    hide, _ = desk.act(), desk.act("hide", "t1", "thread")
    _, after = send(admin_as("moderator"), "action", hide, "reverse")
    assert "The post is not hidden. Members still cannot see it, because its thread is hidden." in after


def test_dismissing_a_quarantined_files_case_asks_about_it(desk, admin_as):
    file_id, client = uploads.quarantined(b"A flyer", "flyer.txt", "u1").id, admin_as("moderator")
    url = f"/admin/moderation/queue/{desk.report(target=file_id, target_type='attachment')['case_id']}/"
    seen = client.get(url).context
    sent = {
        "choice": "dismissed",
        "expected_version": seen["case"].version,
        "expected_target_version": seen["content"]["target"].version,
    }
    assert "Release it first" in client.post(f"{url}decide/", sent).context["form"].non_field_errors()[0]
    assert client.post(f"{url}decide/", sent | {"hidden": "keep"}).status_code == 302


def test_second_dismissal_is_a_new_decision_for_every_reporter(desk, admin_as):
    reports = [desk.report("u2"), desk.report("u3")]
    done(desk.resolve(reports[0], "dismissed"))
    done(desk.judge(desk.appeal(reports[0], "u2"), "upheld"))
    won = done(desk.judge(desk.appeal(reports[1], "u3")))
    done(desk.resolve(reports[0], "dismissed"))
    assert "decided again since" in admin_as("moderator").get(f"/admin/moderation/appeal/{won['id']}/change/").text
    assert [desk.try_appeal(reports[0], "u2").status_code for _ in range(2)] == [201, 409]


def test_reversing_a_bulk_restore_says_that_it_hides_again(desk, admin_as):
    desk.act()
    batch = made(
        desk.ann.post(
            "bulk-actions/", {"action": "restore", "target_type": "post", "target_ids": ["p1"], "reason": "x"}
        )
    )
    assert "1 of its targets is hidden again." in send(admin_as("moderator"), "batch", batch, "reverse")[1]


def test_reasons_of_a_large_case_say_how_many_reports_they_count(desk, admin_as):
    desk.report()
    sql("UPDATE moderation_case SET report_count = 300")
    assert "in the first 100" in admin_as("moderator").get("/admin/moderation/queue/").text
