import os
import time
from copy import copy

import pytest
from django.db import transaction

from ledger import access, errors
from ledger.integrity import replay
from ledger.integrity.verification import sealed
from ledger.jobs import kinds, ranges, runner, services, tasks
from ledger.jobs.models import Job, Range
from ledger.log import relay
from ledger.recorder import record
from moderation.content.models import Post
from tests.support.background import by_helpers, in_thread, planned, verify, wait_for
from tests.support.database import count_events, sql, tamper
from tests.support.facts import order, post


@pytest.fixture
def posts():
    receipts = []
    for start in range(0, 60, 20):
        receipts += record(*(post(f"p{n}") for n in range(start, start + 20)))
        relay.seal()
    return [receipt.event_id for receipt in receipts]


@pytest.fixture
def split_job(monkeypatch):
    monkeypatch.setattr(kinds, "registered", copy(kinds.registered))

    def start(work):
        stages = {"only": ranges.Stage(lambda job: [{}] * 3, work)}
        kinds.job("test", title="Test", permission=access.VERIFY)(
            ranges.Split(lambda job: ranges.SHARED_FROM_EVENTS, stages, lambda job, part: False)
        )
        return planned("test")

    return start


def now(job):
    return Job.objects.get(id=job.id)


def test_drift_is_listed_in_the_same_order_and_to_the_same_cap_whoever_finds_it(posts, monkeypatch):
    sql("UPDATE content_post SET thread_id = 'x', hidden = true WHERE id LIKE 'p1%%'")
    sql("UPDATE content_post SET id = 'stray ' || id WHERE id LIKE 'p2%%'")
    monkeypatch.setattr(replay, "DRIFT_LISTED", 40)
    alone = services.run_here("replay", check=True)
    for name, size in (("RANGE_EVENTS", 7), ("RANGE_ROWS", 8), ("BATCH_AGGREGATES", 3)):
        monkeypatch.setattr(replay, name, size)
    shared = by_helpers("replay", check=True)
    assert (shared.result, shared.done, shared.total) == (alone.result, 60, 60)
    assert (alone.result["drifted"], len(alone.result["drift"])) == (33, 40)


@pytest.mark.parametrize(
    ("statement", "kind", "position"),
    [
        ("UPDATE ledger_events SET actor_id = 'x' WHERE aggregate_id IN ('p23', 'p24', 'p50')", "altered", 23),
        ("DELETE FROM ledger_log WHERE position = 27", "deleted", 27),
        ("UPDATE ledger_log SET nodes = sha256(nodes) || substr(nodes, 33) WHERE position = 13", "rewritten", 12),
        (
            "DELETE FROM ledger_data_keys WHERE aggregate_id = 'p22';"
            "UPDATE ledger_events SET actor_id = 'x' WHERE aggregate_id = 'p23'",
            "missing_key",
            22,
        ),
    ],
)
def test_first_damage_is_named_though_later_ranges_are_done_before_it(posts, monkeypatch, statement, kind, position):
    tamper(statement)
    alone = verify()["damage"]
    monkeypatch.setattr(sealed, "RANGE", 7)
    assert by_helpers("verify").result["damage"] == alone
    assert (alone["kind"], alone["position"]) == (kind, position)


def test_small_ledger_starts_no_process(posts, settings, monkeypatch):
    settings.MODLEDGER_JOB_PROCESSES = 4
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("It forked."))
    assert (verify()["ok"], services.run_here("replay").done, Range.objects.count()) == (True, 60, 0)


@pytest.mark.parametrize(
    ("kind", "cursor", "result"),
    [
        ("verify", {"stage": 1, "peaks": ["00" * 32], "vouched": 20}, {"ok": True, "events": 60, "size": 60}),
        ("replay", {"after": "80", "tables": ["post"]}, {"drifted": 0, "repaired": 0, "drift": []}),
    ],
)
def test_job_that_the_last_release_left_unfinished_starts_again(posts, kind, cursor, result):
    job = Job.objects.create(kind=kind, status="running", cursor=cursor, done=32, total=50)
    runner.run(job.id)
    assert (now(job).result, now(job).done, now(job).total) == (result, 60, 60)


def test_helper_cannot_write_once_the_job_is_cancelled(split_job):
    def work(job, part):
        record(order())
        if part.number == 2:
            in_thread(lambda: services._cancel(job.id)).result(30)
        return True

    ranges.help_with(split_job(work).id, pause=lambda: False)
    assert (count_events(), Range.objects.count()) == (1, 0)


def test_job_fails_with_its_first_ranges_error_whichever_came_up_first(split_job):
    def work(job, part):
        record(order())
        raise errors.Damaged(f"Range {part.number} is broken.")

    job = split_job(work)
    with transaction.atomic():
        Range.objects.select_for_update().get(number=1)
        running = in_thread(lambda: runner.run(job.id))
        wait_for(lambda: Range.objects.filter(offered=False).count() == 2)
    running.result(30)
    assert (now(job).status, now(job).error, count_events()) == ("failed", "Range 1 is broken.", 0)


def test_two_workers_share_a_replay_and_it_survives_a_kill_in_mid_range(posts, processes, monkeypatch):
    def until(condition):
        """Stands in for beat."""
        wait_for(lambda: condition() or tasks.resend_due_jobs() or time.sleep(0.2), 60)

    monkeypatch.setattr(replay, "RANGE_EVENTS", 10)
    monkeypatch.setattr(ranges, "SHARED_FROM_EVENTS", 0)
    sql("TRUNCATE content_post")
    job = planned("replay", aggregate_type="post")
    with transaction.atomic():
        for end in ("ASC", "DESC"):
            sql(f"SELECT 1 FROM ledger_heads ORDER BY stream {end} LIMIT 1 FOR UPDATE")
        workers = [processes.start("worker", MODLEDGER_LEASE_SECONDS="3") for _ in range(2)]
        # One worker is held up in the first range, and the other has gone on to the last.
        both = "SELECT count(DISTINCT pid) = 2 FROM pg_locks WHERE NOT granted"
        in_thread(lambda: until(lambda: sql(both)[0][0])).result()
        assert (Range.objects.filter(finished=True).count(), now(job).done) == (5, 0)
        workers[1].kill()
        workers[1].wait()
    until(lambda: not now(job).is_open)
    assert (now(job).done, now(job).result["repaired"], Post.objects.count(), Range.objects.count()) == (60, 60, 60, 0)


def test_long_job_gives_way_on_a_worker_with_one_thread_and_can_be_cancelled(processes, monkeypatch):
    monkeypatch.setattr(sealed, "RANGE", 1)
    for start in range(0, 3000, 1000):
        record(*map(order, range(start, start + 1000)))
    relay.seal()
    long = planned("verify")
    processes.start("worker", "--concurrency", 1)
    wait_for(lambda: now(long).done)
    short = services.start("replay")
    wait_for(lambda: now(short).status == "completed")
    reached = now(long).done
    wait_for(lambda: now(long).done > reached)
    assert services._cancel(long.id)
    wait_for(lambda: ranges.drop_leftovers() or not Range.objects.exists())
    assert (now(long).status, now(long).done < 3000) == ("cancelled", True)
