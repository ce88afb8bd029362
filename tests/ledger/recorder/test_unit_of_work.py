from contextlib import nullcontext, suppress

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from ledger import entities, erasure
from ledger.db import locks
from ledger.errors import Denied, LedgerError, VersionConflict
from ledger.formats import limits
from ledger.models import DataKey
from ledger.recorder import record, unit_of_work
from moderation.content.models import Post
from tests.support.background import in_thread, wait_for, wait_until_blocked
from tests.support.database import count_events, sql
from tests.support.facts import edit, fact, member, order, post, thread


@pytest.fixture(autouse=True)
def _a_post():
    record(member("u1"), thread(), post(body="First"))


def test_edit_with_a_key_takes_six_statements():
    with CaptureQueriesContext(connection) as statements:
        unit_of_work(record)(edit(actor_id="u1", idempotency_key="k"))
    assert len(statements) == 6


def test_unit_reads_what_it_locked_or_wrote_from_memory_and_hands_out_copies():
    @unit_of_work
    def service():
        before = entities.lock(Post, "p1")
        record(edit(body="Second"))
        with CaptureQueriesContext(connection) as statements:
            entities.get(Post, "p1").body = "Scribbled on"
            return before.body, entities.lock(Post, "p1").body, len(statements)

    assert service() == ("First", "Second", 0)


@pytest.mark.parametrize("rolled_back", [True, False])
def test_unit_follows_a_savepoint_within_it(rolled_back):
    @unit_of_work
    def service():
        entities.lock(Post, "p1")
        with transaction.atomic():
            record(edit(body="Second"))
            transaction.set_rollback(rolled_back)
        seen = entities.get(Post, "p1").body
        return seen, record(edit(body="Third"))[0].aggregate_version

    assert service() == (("First", 2) if rolled_back else ("Second", 3))


def test_unit_goes_on_after_a_refusal_which_changed_nothing():
    @unit_of_work
    def service():
        entities.lock(Post, "p1")
        with pytest.raises(VersionConflict):
            record(edit(body="Refused"), edit(body="Refused too", expected_version=1))
        return entities.get(Post, "p1").body, record(edit())[0].aggregate_version

    assert service() == ("First", 2)


def test_unit_forgets_the_text_that_it_erases():
    @unit_of_work
    def service():
        entities.lock(Post, "p1")
        erasure.destroy_keys([DataKey.objects.get(aggregate_id="p1").key_id], cause="test")
        return entities.get(Post, "p1").body

    assert service() is None


def test_lock_that_waited_for_an_erasure_gives_the_erased_state():
    with transaction.atomic():
        erasure.destroy_keys([DataKey.objects.get(aggregate_id="p1").key_id], cause="test")
        waiting = in_thread(unit_of_work(lambda: entities.lock(Post, "p1").body))
        wait_until_blocked()
    assert waiting.result(10) is None


def test_unit_that_meets_a_busy_guard_lets_go_of_its_aggregates_and_runs_again():
    runs = []

    @unit_of_work
    def service():
        runs.append(entities.lock(Post, "p1").version)
        record(edit(body="Late"))

    with transaction.atomic():
        locks.exclusive([locks.member("u1")])
        waiting = in_thread(service)
        wait_until_blocked()
        # It would deadlock here, if the service still held the post.
        entities.lock(Post, "p1")
        erasure.close_member("u1", cause="test")
    assert isinstance(waiting.exception(10), Denied)
    assert (runs, count_events("post.updated")) == ([1, 1], 0)


def test_units_that_run_again_never_share_a_guard_that_they_need_alone(monkeypatch):
    shared, share = [], locks.shared
    monkeypatch.setattr(locks, "shared", lambda guards: shared.extend(guards) or share(guards))

    @unit_of_work
    def service():
        entities.lock(Post, "p1", exclusively=True)
        record(edit(actor_id="u2"))

    with transaction.atomic():
        locks.exclusive([locks.member("u2")])
        waiting = in_thread(service)
        wait_until_blocked()
    assert (waiting.exception(10), shared) == (None, [])


@pytest.mark.parametrize("around", [nullcontext, transaction.atomic])
def test_unit_follows_an_event_that_needed_no_read(around):
    @unit_of_work
    def service():
        record(order(actor_id="u1"))
        with around():
            record(order())
        return record(order(actor_id="u1"))[0].aggregate_version

    assert service() == 3


def test_event_that_needs_no_read_still_waits_for_the_erasure_of_what_the_unit_locked():
    @unit_of_work
    def service():
        entities.lock(Post, "p1")
        record(order())

    with transaction.atomic():
        locks.exclusive([locks.member("u1")])
        waiting = in_thread(service)
        wait_for(lambda: waiting.done() or sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        assert count_events("order.placed") == 0
    assert (waiting.exception(10), count_events("order.placed")) == (None, 1)


def test_unit_goes_on_after_the_refusal_of_a_batch_that_was_split(monkeypatch):
    monkeypatch.setattr(limits, "READ_BYTES", 2)

    @unit_of_work
    def service():
        entities.lock(Post, "p1")
        with pytest.raises(VersionConflict):
            record(edit(body="Refused"), fact("thread.deleted", "t1", expected_version=9))
        return entities.get(Post, "p1").body, record(edit())[0].aggregate_version

    assert service() == ("First", 2)


def test_unit_that_ignores_a_lost_race_commits_no_part_of_the_batch():
    @unit_of_work
    def service():
        with suppress(LedgerError):
            record(post("p2"), order())

    with transaction.atomic():
        record(order())
        loser = in_thread(service)
        wait_until_blocked()
    loser.result(10)
    assert (count_events("post.created"), Post.objects.count()) == (1, 1)
