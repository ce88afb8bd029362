"""The subscriber, the job that counts history and rehearsals all add to one table of entries."""

from ledger.delivery.models import Subscriber
from ledger.recorder import record
from moderation.automation import entries, live, measures
from moderation.automation.models import Entry
from tests.support.automating import matched, outcomes
from tests.support.background import in_thread, run_jobs, wait_until_blocked
from tests.support.delivery import deliver, skip_the_wait
from tests.support.facts import fact, member, merge, post


def deliver_while_matches_fail(monkeypatch, target_id):
    record_match = measures.record_match

    def failing(automation, subject, held):
        if subject.name[1] == target_id:
            raise TimeoutError
        record_match(automation, subject, held)

    with monkeypatch.context() as broken:
        broken.setattr(measures, "record_match", failing)
        deliver(failing=True)


def test_rehearsal_that_holds_a_members_guard_does_not_deadlock_with_their_suspension(desk, monkeypatch):
    automation = desk.live({"same_text_last_hour": {"min": 2}}, [{"do": "suspend", "hours": 1}])
    record(post("p1", "same"), post("p2", "same"))
    digests, judging = entries.digests, []

    def let_the_subscriber_in(texts):
        monkeypatch.setattr(entries, "digests", digests)
        judging.append(in_thread(deliver))
        wait_until_blocked()
        return digests(texts)

    monkeypatch.setattr(entries, "digests", let_the_subscriber_in)
    assert desk.rehearse(automation)["matches"] == 1
    judging[0].result()
    assert (outcomes(), Subscriber.objects.get(id="automations").failures) == ([("p2", "acted")], 0)


def test_event_that_waits_behind_a_failed_one_is_still_counted(desk, monkeypatch):
    desk.watching({"words": ["casino"]}, on=["user.registered"])
    desk.watching({"member_posts": {"min": 3}})
    record(fact("user.registered", "u1", {"username": "casino"}), member("u2"))
    deliver_while_matches_fail(monkeypatch, "u1")
    record(post("p1", author="u1"), post("p2", author="u2"), merge("u1", "u2"), post("p3", author="u2"))
    deliver(failing=True)
    assert matched() == ["p3"]


def test_event_from_before_the_job_began_is_judged_when_it_is_tried_again(desk, monkeypatch):
    monkeypatch.setattr(live, "PAGE", 3)
    record(*(post(f"old{n}") for n in range(8)))
    desk.watching()
    desk.watching({"member_posts": {"min": 9}})
    record(post("p1", "casino"))
    deliver_while_matches_fail(monkeypatch, "p1")
    record(post("p2"))
    deliver(failing=True)
    skip_the_wait()
    deliver()
    run_jobs()
    assert (sorted(matched()), Entry.objects.count()) == (["p1", "p1", "p2"], 10)
