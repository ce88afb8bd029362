from collections import Counter

import pytest
from django.db import transaction

from ledger.db import locks
from ledger.delivery.models import Subscriber
from ledger.jobs.models import Job
from ledger.log import relay, tree
from ledger.notifications.models import Notification
from ledger.recorder import record
from ledger.runtime import context
from moderation.automation import brakes, live, measures, undo
from moderation.automation.models import Entry, Match
from moderation.models import Action, Case, Suspension
from moderation.queries import targets
from moderation.services import rules
from moderation.transparency.report.history import History
from tests.support.accounts import staff_with
from tests.support.automating import CASINO, judged, matched, outcomes
from tests.support.background import drift, run_jobs, wait_for
from tests.support.database import sql
from tests.support.delivery import deliver, skip_the_wait
from tests.support.facts import ago, edit, fact, post, thread
from tests.support.moderating import done
from tests.support.privacy import erased

BLOCKED_BY_US = "SELECT pid FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"


def spam(count, start=0):
    return [post(f"p{n}", f"casino {n}", f"u{n}") for n in range(start, start + count)]


def told():
    return list(Notification.objects.filter(kind__startswith="automation").values_list("recipient_id", "kind"))


def test_hide_names_its_automation_leaves_a_case_and_happens_once(desk, admin_as):
    automation = desk.live()
    judged(post(body="Best CASINO"), post("p2"))
    Subscriber.objects.filter(id="automations").update(position=0)
    deliver()
    action, case = Action.objects.get(), Case.objects.get()
    assert (desk.state()["hidden"], case.status, action.case_id) == (True, "open", case.id)
    assert action.decided_by == f"system:automation:{automation['id']}"
    statement = desk.read(f"statements/{action.id}/")
    assert statement["facts"] == "The automation “No gambling” (version 1) found that the text matches a list of words."
    assert (statement["automated"], statement["source"]) == (True, "own_initiative")
    assert desk.read(f"automation-matches/{Match.objects.get().id}/")["found"] == ["the text has “casino”"]
    moderator = admin_as("moderator")
    for path in (f"action/{action.id}/change/", f"case/{case.id}/"):
        assert "The text has “casino”" in moderator.get(f"/admin/moderation/{path}", follow=True).text
    page = moderator.get(f"/admin/automation/match/{Match.objects.get().id}/change/").text
    assert f"/admin/moderation/action/{action.id}/" in page
    done(desk.judge(desk.appeal({"id": action.id})))
    assert desk.now(automation)["figures"] == {"decisions": 1, "reversed": 1}
    assert not drift()


EVERYTHING = [{"do": "hide"}, {"do": "lock"}, {"do": "warn", "reason": "Stop"}, {"do": "suspend", "hours": 2}]


def standing_now(desk):
    return sorted(each["restriction"] for each in desk.read("statements/") if each["status"] == "active")


@pytest.mark.parametrize(("actions", "left"), [(["restore"], []), ([], ["hide"])])
def test_dismissing_its_case_undoes_its_other_measures(desk, admin_as, actions, left):
    automation = desk.live(then=EVERYTHING)
    judged(thread(), post(body="casino"))
    page = admin_as("moderator").get(f"/admin/moderation/queue/{Case.objects.get().id}/").text
    assert "dismissing the case undoes it" in page
    assert f'href="/admin/automation/automation/{automation["id"]}/change/"' in page
    assert "identity/member/system" not in page
    done(desk.resolve({"case_id": Case.objects.get().id}, "dismissed", actions=actions, reason="Harmless"))
    assert (standing_now(desk), desk.state("thread", "t1")["locked"]) == (left, False)
    assert not drift()


@pytest.mark.parametrize("then", [EVERYTHING, EVERYTHING[2:]])
def test_appeal_can_undo_all_that_it_decided_at_once(desk, then):
    desk.live(then=then)
    judged(thread(), post(body="casino"))
    assert len(standing_now(desk)) == len(then)
    appeal = desk.appeal({"id": Suspension.objects.get().id})
    done(
        desk.ann.post(
            f"appeals/{appeal['id']}/decide/", {"outcome": "overturned", "reason": "No", "all_measures": True}
        )
    )
    assert standing_now(desk) == []


def test_member_reads_its_reason_in_their_language(desk, client):
    automation = desk.live({"all": [CASINO, {"links": {"max": 1}}]}, EVERYTHING[2:])
    judged(fact("user.registered", "u1", {"username": "ada", "language": "de"}), post(body="casino"))
    desk.do(automation, "change", name="Renamed")
    suspension, warning = (
        client.get(each["page_url"]).text for each in done(desk.platform.get("statements/"))["results"]
    )
    said = "„No gambling“ (Version 1) hat festgestellt: der Text enthält ein Wort aus einer Liste und"
    assert f"Stop\nDie Automatisierung {said} die Zahl der Links ist höchstens 1." in warning
    assert said in suspension


def test_first_automation_reads_no_history_and_one_that_counts_waits_for_a_job(desk, monkeypatch):
    monkeypatch.setattr(live, "PAGE", 3)
    record(*(post(f"old{n}") for n in range(8)))
    desk.live()
    judged(post("p1", "casino"))
    # The post, and its report and its hide.
    assert (Subscriber.objects.get(id="automations").delivered, Entry.objects.count()) == (3, 0)
    desk.watching({"member_posts": {"min": 10, "max": 12}})
    judged(post("p2"))
    judged(post("p3", "casino"))
    assert outcomes() == [("p1", "acted"), ("p3", "acted")]
    run_jobs()
    judged(post("p4"), post("p5"))
    assert [target for target, outcome in outcomes() if outcome == "watched"] == ["p2", "p3", "p4"]
    assert Job.objects.filter(kind=live.CATCH_UP).count() == 1


def test_worker_that_is_killed_while_judging_leaves_each_measure_taken_once(desk, processes):
    desk.live(then=[{"do": "hide"}, {"do": "warn"}])
    record(*spam(3))
    relay.seal()
    with transaction.atomic():
        # The worker acts on two posts, and then waits for the third in the same transaction.
        targets.lock([("post", "p2")])
        worker = processes.start("worker")
        wait_for(lambda: sql(BLOCKED_BY_US), 60)
        worker.kill()
        worker.wait()
    assert not Action.objects.exists()
    wait_for(lambda: skip_the_wait() or deliver(failing=True) or Match.objects.count() == 3)
    assert sorted(Action.objects.values_list("target_id", "action")) == [
        (f"p{n}", action) for n in range(3) for action in ("hide", "warn")
    ]
    assert (Case.objects.count(), drift()) == (3, [])


def test_persons_decision_on_what_it_reported_was_detected_automatically(desk):
    desk.live(then=[{"do": "report"}])
    judged(post(body="casino"))
    done(desk.resolve({"case_id": Case.objects.get().id}, actions=["hide"], reason="Gambling"))
    statement = desk.read(f"statements/{Action.objects.get().id}/")
    assert (statement["automated"], statement["automated_detection"]) == (False, True)


def test_lock_and_warning_concern_the_replys_author(desk):
    desk.live(then=[{"do": "lock"}, {"do": "warn"}])
    judged(thread(), post(body="casino", author="u2"))
    judged(edit(body="casino"))
    assert sorted(Action.objects.values_list("action", "target_id", "user_id")) == [
        ("lock", "t1", "u2"),
        ("warn", "p1", "u2"),
    ]
    assert outcomes() == [("p1", "acted"), ("p1", "repeated")]


def test_moderators_decision_holds_until_the_text_changes(desk):
    desk.live()
    judged(post(body="A casino was my first job"))
    done(desk.resolve({"case_id": Case.objects.get().id}, "dismissed", actions=["restore"], reason="Harmless"))
    judged(edit(body="A casino was my first job"))
    assert (desk.state()["hidden"], outcomes()[-1]) == (False, ("p1", "decided"))
    judged(edit(body="Visit my casino"))
    assert desk.state()["hidden"]


def test_text_that_was_edited_away_meanwhile_is_only_reported(desk):
    desk.live()
    judged(post(body="casino"), edit(body="Sorry"))
    assert (desk.state()["hidden"], Case.objects.count()) == (False, 1)


def test_it_never_acts_on_history(desk):
    record(post("before", "casino"))
    automation = desk.live()
    with context.acting(recorded_by=context.IMPORTED):
        record(post("imported", "casino"))
    judged(post("backfilled", "casino", occurred_at=ago(days=30)))
    assert (matched(), desk.rehearse(automation)["matches"]) == ([], 3)


def test_it_counts_neither_its_own_reports_nor_automated_strikes(desk):
    desk.live(then=[{"do": "hide"}, {"do": "warn"}])
    desk.live({"report_points": {"min": 20}}, [{"do": "warn"}], on=["report.created"])
    desk.live({"strikes": {"min": 2}}, [{"do": "suspend", "hours": 24}], on=["moderation_action.taken"])
    judged(post(body="casino"), post("p2"))
    desk.report("u2")
    done(desk.reverse(desk.act("warn")))
    desk.act("hide", "p2")
    deliver()
    assert matched() == ["p1"]
    desk.report("u3", "p2")
    desk.report("u4", "p2")
    desk.act("warn")
    deliver()
    assert outcomes()[1:] == [("p2", "decided"), ("u1", "acted")]
    assert Suspension.objects.get().automated


def test_changed_automation_only_watches(desk):
    automation = desk.do(desk.live(), "change", when={"words": ["poker"]})
    judged(post(body="poker"), post("p2", "casino"))
    assert (automation["status"], outcomes(), Action.objects.count()) == ("watching", [("p1", "watched")], 0)
    assert desk.ann.post(f"automations/{automation['id']}/activate/", {"expected_version": 2}).status_code == 409
    desk.do(automation, "retire")
    judged(post("p3", "poker"))
    assert matched() == ["p1"]


def test_daily_cap_holds_even_without_its_table_and_moderators_are_told_once(desk):
    moderator, _ = staff_with("moderator"), staff_with("auditor")
    desk.live(daily_cap=2)
    judged(*spam(2))
    sql("DELETE FROM automation_match")
    judged(*spam(2, start=2))
    assert (outcomes(), Action.objects.count()) == ([("p2", "capped"), ("p3", "capped")], 2)
    assert told() == [(moderator.id, "automation_capped")]


def test_it_stops_itself_at_a_large_share_of_the_latest_posts(desk, monkeypatch):
    monkeypatch.setattr(brakes, "WINDOW", 5)
    moderator, automation = staff_with("moderator"), desk.live(brake_percent=2)
    judged(*spam(2), *(post(f"fine{n}") for n in range(5)), *spam(4, start=2))
    assert [outcome for _, outcome in outcomes()] == ["acted"] * 4 + ["braked"] * 2
    assert (desk.now(automation)["status"], told()) == ("braked", [(moderator.id, "automation_braked")])
    desk.do(automation, "activate")
    judged(*spam(1, start=9))
    assert outcomes()[-1] == ("p9", "acted")


def test_it_stops_itself_when_its_rule_is_retired(desk):
    rules.save(id="spam", title="No spam", text="None at all")
    automation = desk.live(then=[{"do": "hide", "rule": "spam"}])
    rules.retire(rule_id="spam")
    judged(*spam(1))
    assert desk.now(automation)["braked_for"] == "rule"


def test_one_act_undoes_a_period_except_what_a_moderator_upheld(desk, monkeypatch):
    monkeypatch.setattr(undo, "AT_ONCE", 1)
    automation = desk.live(then=[{"do": "hide"}, {"do": "suspend", "hours": 2}])
    judged(*spam(1))
    since = ago().isoformat()
    judged(*spam(3, start=1))
    done(desk.resolve({"case_id": Case.objects.get(target_id="p1").id}))
    desk.report("u9", "p2")
    assert desk.do(automation, "undo", **{"from": since})["undo_job_id"]
    run_jobs()
    assert [desk.state("post", f"p{n}")["hidden"] for n in range(4)] == [True, True, False, False]
    assert sorted(Suspension.objects.filter(revoked_at=None).values_list("user_id", flat=True)) == ["u0", "u1"]
    assert list(Case.objects.order_by("target_id").values_list("resolution", flat=True)) == [
        None,
        "upheld",
        None,
        "withdrawn",
    ]
    assert desk.now(automation)["figures"] == {"decisions": 8, "reversed": 4}


def test_ledger_with_only_drafts_does_no_work_for_them(desk):
    assert {each["status"] for each in done(desk.ann.post("automations/starters/"))} == {"draft"}
    assert done(desk.ann.post("automations/starters/")) == []
    judged(*spam(2))
    assert (Subscriber.objects.get(id="automations").position, Entry.objects.count()) == (0, 0)


def test_erasure_takes_the_hash_of_the_text_and_rehearsals_pass_over_it(desk, admin_as):
    automation = desk.watching({"all": [CASINO, {"member_posts": {"min": 1}}]})
    judged(*spam(2))
    before = desk.rehearsal(automation)
    erased("user", "u1")
    assert list(Entry.objects.exclude(digest=None).values_list("member_id", flat=True)) == ["u0"]
    result = desk.rehearse(automation)
    assert (result["events"], result["matches"]) == (1, 1)
    page = admin_as("auditor").get(f"/admin/jobs/job/{before['id']}/change/").text
    assert ("casino 0" in page, "casino 1" in page) == (True, False)


def test_yearly_report_has_the_figures_of_the_automations_page(desk):
    hiding = desk.live()
    desk.live({"words": ["poker"]}, [{"do": "report"}])
    judged(*spam(4), post("p9", "poker"))
    done(desk.reverse({"id": Action.objects.get(target_id="p0").id}))
    desk.act("restore", "p1")
    desk.act("hide", "p9")
    deliver()
    history = History(tree.size())
    automated = [one for one in history.measures.values() if one.automated]
    assert desk.now(hiding)["figures"] == {"decisions": 4, "reversed": 2}
    assert (len(automated), sum(one.undone for one in automated)) == (4, 2)
    assert (sum(one.detected for one in history.measures.values()), history.reports) == (5, {})


def test_new_name_cap_or_brake_does_not_interrupt_it(desk):
    automation = desk.live(daily_cap=1)
    judged(*spam(1))
    record(*spam(1, start=1))
    assert desk.do(automation, "change", name="Renamed", daily_cap=5, brake_percent=50)["status"] == "live"
    deliver()
    assert outcomes() == [("p0", "acted"), ("p1", "acted")]
    assert "“Renamed” (version 3)" in Action.objects.get(target_id="p1").reason
    assert desk.do(automation, "change", then=[{"do": "warn"}])["status"] == "watching"
    assert not drift()


def test_braked_or_retired_automation_stays_so_through_a_new_name(desk):
    braked, retired = desk.live(brake_percent=1), desk.do(desk.draft(), "retire")
    judged(*spam(2))
    assert [desk.do(each, "change", name="New")["status"] for each in (braked, retired)] == ["braked", "retired"]


def test_undo_leaves_the_case_open_if_another_automation_caught_the_post_too(desk):
    first, _ = desk.live(), desk.live({"words": ["poker"]})
    judged(post("p1", "casino poker"), post("p2", "casino"))
    desk.do(first, "undo")
    assert dict(Case.objects.values_list("target_id", "resolution")) == {"p1": None, "p2": "withdrawn"}


@pytest.mark.parametrize("through_job", [False, True])
@pytest.mark.parametrize(("then", "most"), [(EVERYTHING[:1], 3), (EVERYTHING[1:2], 1), (EVERYTHING[3:], 1)])
def test_wave_is_acted_on_in_short_transactions_so_that_writers_go_on(desk, monkeypatch, then, most, through_job):
    monkeypatch.setattr(live, "ACTS_AT_ONCE", 3)
    monkeypatch.setattr(live, "PAGE", 20)
    record(*(post(f"old{n}") for n in range(30 if through_job else 0)))
    desk.live({"all": [CASINO, {"member_posts": {"min": 1}}]}, then)
    transactions, record_match = Counter(), measures.record_match

    def noting(*arguments):
        transactions.update(sql("SELECT txid_current()"))
        record_match(*arguments)

    monkeypatch.setattr(measures, "record_match", noting)
    judged(*(each for one in spam(8) for each in (one, post(f"fine-{one.aggregate_id}"))))
    assert Job.objects.filter(kind=live.CATCH_UP).exists() == through_job
    run_jobs()
    assert matched() == [f"p{n}" for n in range(8)]
    assert (transactions.total(), max(transactions.values())) == (8, most)


def test_automations_that_match_one_post_take_all_their_guards_in_the_first_call(desk, monkeypatch):
    desk.live(then=EVERYTHING[3:]), desk.live(then=EVERYTHING[1:2])
    calls, exclusive = [], locks.exclusive
    monkeypatch.setattr(locks, "exclusive", lambda guards: calls.append(set(guards)) or exclusive(guards))
    judged(thread(), post(body="casino", author="u2"))
    assert calls[0] == set().union(*calls) == {locks.member("u1"), locks.member("u2"), locks.thread("t1")}
    assert [outcome for _, outcome in outcomes()] == ["acted"] * 2
