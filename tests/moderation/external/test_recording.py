from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from itertools import permutations
from random import Random
from threading import Barrier

import pytest
from django.utils import timezone

from ledger import reading
from ledger.errors import Denied
from ledger.log import relay
from ledger.models import DataKey
from ledger.notifications.models import Notification
from ledger.recorder import record
from moderation.content.models import Post, Thread
from moderation.external.decisions import ExternalDecision
from moderation.external.services import record_decisions
from moderation.models import Action, Suspension
from moderation.queries import standing
from moderation.services import suspensions
from tests.support.accounts import refusal
from tests.support.background import drift, in_thread
from tests.support.bundles import exported, imported, key
from tests.support.database import count_events, sql, start_afresh
from tests.support.delivery import deliver
from tests.support.facts import merge, post, reassign, thread
from tests.support.moderating import Desk, done, event_types, made
from tests.support.operations import sealed_events
from tests.support.privacy import contents, erased
from tests.support.privacy import exported as export_of

TEXT = {"reason": "Sold snake oil", "decided_by": "Marigold"}


def year(number):
    return datetime(number, 1, 1, tzinfo=UTC)


def decision(action, target, decided, **more):
    target_type = {"p": "post", "t": "thread", "u": "user"}[target[0]]
    fields = {"action": action, "target_type": target_type, "target_id": target, "decided_at": year(decided)}
    return {"external_id": f"{action}-{target}-{decided}"} | fields | more


def send(desk, *arguments, **more):
    return desk.platform.post("external-decisions/", decision(*arguments, **more))


def arrive(*decisions):
    outcomes = record_decisions(ExternalDecision(**fields) for fields in decisions)
    assert [outcome.error for outcome in outcomes] == [None] * len(decisions)


def is_denied(event):
    try:
        record(event)
    except Denied:
        return True
    return False


def test_ban_has_its_own_dates_counts_and_closes_the_gate(desk):
    served = made(send(desk, "suspend", "u1", 2015, ends_at=year(2016), rule="No spam", **TEXT))
    assert served == decision("suspend", "u1", 2015, rule="No spam", **TEXT) | {
        "id": served["id"],
        "decision_type": "suspension",
        "user_id": "u1",
        "decided_at": "2015-01-01T00:00:00Z",
        "ends_at": "2016-01-01T00:00:00Z",
        "status": "expired",
        "lifted_at": None,
    }
    assert [is_denied(post(f"p{n}", occurred_at=year(n))) for n in (2014, 2015, 2016)] == [False, True, False]
    assert standing.counts(["u1"])["u1"] == 0
    for action, target in (("suspend", "u1"), ("warn", "p1"), ("hide", "p1")):
        assert made(send(desk, action, target, 2020))["user_id"] == "u1"
    assert (standing.counts(["u1"])["u1"], is_denied(post("p2"))) == (3, True)
    assert (desk.state()["hidden"], desk.state("user", "u1")["suspended"]) == (True, True)
    assert drift() == []


def test_platform_gets_no_event_that_it_would_enforce_and_nobody_is_notified(desk):
    ours = desk.suspend("u2")
    start = len(sealed_events())
    for action, target in (("hide", "p1"), ("lock", "t1"), ("warn", "u1"), ("suspend", "u2")):
        made(send(desk, action, target, 2015))
    made(send(desk, "suspend", "u1", 2015, ends_at=year(2016)))
    for action, target in (("restore", "p1"), ("unlock", "t1"), ("unsuspend", "u2")):
        made(send(desk, action, target, 2016, decided_at=timezone.now()))
    assert suspensions.record_expiries() == 0
    deliver()
    sent = {event.event_type for event in sealed_events()[start:]}
    enforced = ("post.*", "thread.*", "user.*", "moderation_action.*", "*.hidden", "*.suspended")
    assert {"moderation.post.hidden_elsewhere", "moderation.unsuspended_elsewhere"} < sent
    assert [name for name in sent for pattern in enforced if fnmatchcase(name, pattern)] == []
    assert desk.read(f"suspensions/{ours['id']}/")["status"] == "revoked"
    assert not Notification.objects.exists()


@pytest.mark.parametrize(("action", "target"), [("suspend", "u1"), ("hide", "p1")])
def test_decision_of_a_minute_ago_has_no_statement_and_no_appeal(desk, action, target):
    theirs = made(send(desk, action, target, 2020, decided_at=timezone.now() - timedelta(minutes=1)))
    assert desk.read("statements/") == []
    assert desk.ann.get(f"statements/{theirs['id']}/").status_code == 404
    assert "decided elsewhere" in made(desk.try_appeal(theirs), 409)["detail"]


def test_repeat_adds_nothing_and_another_decision_with_its_id_is_refused(desk):
    body = decision("suspend", "u1", 2015, external_id=7, **TEXT)
    first, before = made(desk.platform.post("external-decisions/", body, key="k")), count_events()
    for request_key in (None, "k"):
        assert done(desk.platform.post("external-decisions/", body, key=request_key)) == first
    for change in ({"reason": "Another"}, {"action": "warn"}, {"target_id": "u2"}, {"decided_at": year(2016)}):
        answer = desk.platform.post("external-decisions/", body | change)
        assert refusal(answer) == (409, "idempotency_conflict", "external_id")
        assert next(iter(change)) in answer.json()["detail"]
    assert count_events() == before


def test_of_writers_who_race_with_one_id_only_one_records():
    barrier = Barrier(4)

    def race(member):
        barrier.wait()
        return record_decisions([ExternalDecision(**decision("warn", member, 2015, external_id="x"))])[0]

    racing = [in_thread(lambda member=member: race(member)) for member in ("u1", "u1", "u2", "u2")]
    outcomes = [future.result() for future in racing]
    assert sorted((bool(one.error), one.repeated) for one in outcomes) == [(0, 0), (0, 1), (1, 0), (1, 0)]
    assert Action.objects.count() == 1


def test_bad_decision_is_refused_by_field_and_stops_no_other_of_its_batch(desk):
    bad = [
        ("action", decision("ban", "u1", 2015)),
        ("target_type", decision("suspend", "p1", 2015)),
        ("target_type", decision("lock", "p1", 2015)),
        ("target_id", decision("warn", "u1", 2015, target_id="staff:1")),
        ("decided_at", decision("warn", "u1", 2999)),
        ("decided_at", decision("warn", "u1", 1900)),
        ("decided_at", decision("warn", "u1", 2015, decided_at="2015-01-01T10:00")),
        ("ends_at", decision("suspend", "u1", 2015, ends_at=year(2014))),
        ("ends_at", decision("hide", "p1", 2015, ends_at=year(2016))),
        ("user_id", decision("warn", "u1", 2015, user_id="u2")),
        ("reason", decision("warn", "u1", 2015, reason="\0")),
    ]
    for field, body in bad:
        assert refusal(desk.platform.post("external-decisions/", body)) == (400, "invalid", field)
    outcomes = record_decisions(ExternalDecision(**body) for _, body in [*bad, (None, decision("warn", "u1", 2015))])
    assert [one.error and one.error.field for one in outcomes] == [*(field for field, _ in bad), None]
    assert Action.objects.count() == 1


def test_suspensions_end_alike_in_every_order_of_arrival():
    history = [("suspend", 2015), ("unsuspend", 2016), ("unsuspend", 2017), ("suspend", 2018)]
    for number, order in enumerate(permutations(history)):
        for action, decided in order:
            arrive(decision(action, f"u{number}", decided))
    ends = list(Suspension.objects.values_list("valid_from", "revoked_at"))
    assert sorted(ends, key=lambda pair: pair[0]) == [(year(2015), year(2016))] * 24 + [(year(2018), None)] * 24


def test_hides_and_locks_end_alike_in_any_order_whenever_their_content_arrives():
    steps = [("hide", "p", 2015), ("restore", "p", 2016), ("hide", "p", 2017), ("lock", "t", 2015)]
    steps += [("unlock", "t", 2016), ("hide", "t", 2016), ("restore", "t", 2016), None]
    for number in range(12):
        for step in Random(number).sample(steps * 2, 2 * len(steps)):
            if step:
                arrive(decision(step[0], f"{step[1]}{number}", step[2], **TEXT))
            elif not Post.objects.filter(id=f"p{number}").exists():
                born = {"author": f"u{number}", "occurred_at": year(2014)}
                record(thread(f"t{number}", **born), post(f"p{number}", thread_id=f"t{number}", **born))
    deliver()
    assert set(Post.objects.values_list("hidden")) == {(True,)}
    assert set(Thread.objects.values_list("hidden", "locked")) == {(False, False)}
    for number in range(12):
        theirs = standing.sanctions().filter(user_id=f"u{number}", reason=TEXT["reason"])
        assert {(one.action, one.target_type, one.created_at.year, one.lifted_at) for one in theirs} == {
            ("hide", "post", 2015, year(2016)),
            ("hide", "post", 2017, None),
            ("hide", "thread", 2016, year(2016)),
            ("lock", "thread", 2015, year(2016)),
        }
        replies = [post(f"r{number}-{n}", thread_id=f"t{number}", occurred_at=year(n)) for n in (2015, 2016)]
        assert list(map(is_denied, replies)) == [True, False]
    assert drift() == []


def test_decision_goes_to_whoever_owned_the_post_then(desk):
    arrive(decision("hide", "p8", 2012, **TEXT), decision("warn", "p8", 2016))
    for each in ("p8", "p9"):
        record(post(each, author="u32", occurred_at=year(2011)), reassign(each, "u7", occurred_at=year(2015)))
    deliver()
    arrive(decision("hide", "p9", 2012, **TEXT), decision("warn", "p9", 2016))
    assert sorted(Action.objects.values_list("action", "user_id")) == [("hide", "u32")] * 2 + [("warn", "u7")] * 2
    erased("user", "u32")
    assert set(Action.objects.values_list("reason", "external_decided_by")) == {(None, None)}


def test_unsuspend_ends_a_merged_accounts_suspension_in_every_order():
    for number, order in enumerate(permutations(["suspend", "unsuspend", "merge"])):
        banned, freed = f"u{number}a", f"u{number}b"
        for step in order:
            if step == "merge":
                record(merge(banned, freed) if number % 2 else merge(freed, banned))
                deliver()
            else:
                arrive(decision(step, banned, 2015) if step == "suspend" else decision(step, freed, 2016))
    assert list(Suspension.objects.values_list("revoked_at")) == [(year(2016),)] * 6


@pytest.mark.parametrize(("sets", "lifts", "kind"), [("suspend", "unsuspend", "u"), ("hide", "restore", "p")])
def test_decisions_ahead_of_our_clock_go_by_their_dates(sets, lifts, kind):
    now = timezone.now()
    histories = [
        ([(lifts, 2), (sets, 1)], 0),
        ([(sets, 2), (lifts, 1)], 1),
        ([(lifts, 1), (sets, 1)], 0),
        ([(sets, 4), (sets, 1), (lifts, 3), (sets, 2)], 1),
    ]
    for number, (history, count) in enumerate(histories * 2):
        record(post(f"p{number}", author=f"u{number}"))
        told = [
            decision(what, f"{kind}{number}", 2000 + n, decided_at=now + timedelta(minutes=n)) for what, n in history
        ]
        for batch in [told] if number < len(histories) else [[one] for one in told]:
            arrive(*batch)
        assert standing.counts([f"u{number}"])[f"u{number}"] == count, history
        assert Post.objects.get(id=f"p{number}").hidden == (kind == "p" and count)
    assert drift() == []


def test_old_decisions_give_way_to_ours_and_ours_to_newer_ones(desk):
    desk.act("hide")
    made(send(desk, "restore", "p1", 2018))
    assert desk.state()["hidden"] is True
    restore = desk.act("restore")
    old = made(send(desk, "hide", "p1", 2019))
    assert (old["status"], desk.state()["hidden"]) == ("lifted", False)
    done(desk.reverse(restore))
    assert (desk.state()["hidden"], standing.counts(["u1"])["u1"]) == (True, 2)
    made(send(desk, "restore", "p1", 2020, decided_at=timezone.now()))
    assert (desk.state()["hidden"], standing.counts(["u1"])["u1"]) == (False, 0)
    assert desk.act("hide")["stands"] is desk.state()["hidden"] is True
    ours = desk.suspend()
    made(send(desk, "unsuspend", "u1", 2019))
    assert desk.read(f"suspensions/{ours['id']}/")["status"] == "active"


def test_moderator_undoes_an_external_decision_and_the_platform_is_told_to_follow(desk):
    hide, ban = made(send(desk, "hide", "p1", 2015)), made(send(desk, "suspend", "u1", 2015))
    done(desk.reverse(hide))
    done(desk.ann.post(f"suspensions/{ban['id']}/revoke/", {"reason": "Long enough"}))
    assert event_types("post", "p1")[-1] == "post.restored"
    assert event_types("suspension", ban["id"])[-1] == "user.suspension_revoked"
    assert (done(send(desk, "hide", "p1", 2015))["status"], desk.state()["hidden"]) == ("reversed", False)
    assert done(desk.reverse(made(send(desk, "hide", "p9", 2015))))["stands"] is False
    assert refusal(desk.reverse(made(send(desk, "unsuspend", "u1", 2010))))[:2] == (409, "invalid_transition")


def test_decision_on_content_that_never_arrives_counts_for_the_member_named(desk):
    assert made(send(desk, "hide", "p8", 2015))["user_id"] is None
    made(send(desk, "hide", "p9", 2015, user_id="u2"))
    made(send(desk, "lock", "t9", 2015))
    assert standing.counts(["u1", "u2"]) == {"u2": 1}
    assert is_denied(post("p2", thread_id="t9"))


def test_repeat_that_adds_the_member_puts_the_text_within_their_erasure(desk):
    ids = [made(send(desk, "hide", each, 2015, **TEXT))["id"] for each in ("p8", "p9")]
    assert send(desk, "hide", "p8", 2015, user_id="u2", reason="Another").status_code == 409
    named = done(send(desk, "hide", "p8", 2015, user_id="u2", **TEXT))
    assert (named["user_id"], named["reason"]) == ("u2", TEXT["reason"])
    assert done(send(desk, "hide", "p8", 2015, **TEXT)) == named
    assert send(desk, "hide", "p8", 2015, user_id="u1", **TEXT).status_code == 409
    erased("user", "u2")
    done(send(desk, "hide", "p9", 2015, user_id="u2", **TEXT))
    assert set(Action.objects.values_list("user_id", "reason")) == {("u2", None)}
    assert not DataKey.objects.filter(aggregate_id__in=ids, erased_at=None).exists()
    arrive(decision("hide", "p7", 2015), *[decision("hide", "p7", 2015, user_id="u3")] * 2)
    assert (Action.objects.get(target_id="p7").user_id, drift()) == ("u3", [])


def test_export_has_the_reasons_without_who_decided_and_erasure_leaves_neither(desk):
    told = [("suspend", "u1", 2015), ("unsuspend", "u1", 2016), ("hide", "p1", 2015), ("hide", "p9", 2015)]
    ids = [made(send(desk, *each, **TEXT))["id"] for each in told]
    record(post("p9"))
    deliver()
    assert not sql("SELECT 1 FROM ledger_events WHERE encode(payload, 'escape') ~ 'Marigold|snake oil'")
    files = contents(export_of())
    assert [row["reason"] for row in files["data/external_decisions.json"]] == [TEXT["reason"]] * 4
    assert ("Marigold" in str(files), files["data/decisions.json"]) == (False, [])

    assert erased().status == "completed"
    assert not DataKey.objects.filter(aggregate_id__in=ids, erased_at=None).exists()
    for each in told:
        done(send(desk, *each, **TEXT))
    made(send(desk, "warn", "u1", 2017, **TEXT))
    assert [(row["reason"], row["decided_by"]) for row in desk.read("external-decisions/")] == [(None, None)] * 5
    assert "Marigold" not in str([event.payload for event in reading.opened(sealed_events())])
    assert drift() == []


def test_list_is_by_the_date_of_the_decision_in_pages_and_leaves_ours_out(desk):
    desk.act("warn")
    for each in (("warn", "u2", 2016), ("suspend", "u1", 2017), ("hide", "p1", 2015)):
        last = made(send(desk, *each))
    page = done(desk.platform.get("external-decisions/", limit=2))
    assert [row["action"] for row in page["results"] + desk.read(page["next"])] == ["suspend", "warn", "hide"]
    assert [row["action"] for row in desk.read("external-decisions/", user_id="u1")] == ["suspend", "hide"]
    for query in ({"external_id": last["external_id"]}, {"target_id": "p1"}, {"decided_at_before": "2016-01-01"}):
        assert desk.read("external-decisions/", **query) == [desk.read(f"external-decisions/{last['id']}/")] == [last]


def test_bundle_carries_decisions_and_they_repeat_there(desk):
    told = [("hide", "p9", 2015), ("suspend", "u2", 2015), ("unsuspend", "u2", 2016)]
    arrive(*(decision(*each, **TEXT) for each in told))
    record(post("p9"))
    deliver()
    listed = desk.read("external-decisions/")
    relay.seal()
    bundle, source = exported(readable=True), key()
    start_afresh()
    imported(bundle, source)
    here = Desk()
    deliver()
    assert [done(send(here, *each, **TEXT)) in listed for each in told] == [True] * 3
    assert event_types("post", "p9") == ["post.created", "moderation.post.hidden_elsewhere"]


def test_mention_in_a_post_that_was_hidden_elsewhere_is_withheld(desk):
    record(post("p2", "Hello @reporter-bo"))
    deliver()
    made(send(desk, "hide", "p2", 2020))
    deliver()
    assert Notification.objects.get().status == "withheld"
