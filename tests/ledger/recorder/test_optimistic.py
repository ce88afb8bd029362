"""Whatever commits between a single event's unlocked read and its write is seen, and nothing of it is undone."""

from contextlib import suppress
from unittest import mock

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from ledger import erasure, reading
from ledger.errors import Denied, Unavailable
from ledger.integrity import replay
from ledger.jobs import services as jobs
from ledger.keys import keyring
from ledger.log import relay
from ledger.models import DataKey
from ledger.operations.forks import services as forks
from ledger.operations.keys import rotation
from ledger.recorder import record, writer
from moderation.content.models import Post
from tests.support.background import drift, in_thread, wait_until_blocked
from tests.support.database import count_events, sql
from tests.support.facts import edit, fact, member, order, post, thread


@pytest.fixture(autouse=True)
def _a_post():
    record(member("u1"), thread(), post(body="First"), order(actor_id="u1"))


def record_despite(event, meanwhile):
    write_few = writer.write_few

    def late(*args, **kwargs):
        patch.stop()
        meanwhile()
        return write_few(*args, **kwargs)

    patch = mock.patch.object(writer, "write_few", late)
    patch.start()
    (receipt,) = record(event)
    assert writer.write_few is write_few
    return receipt


def destroy(aggregate_id):
    erasure.destroy_keys([key.key_id for key in DataKey.objects.filter(aggregate_id=aggregate_id)], cause="test")


@pytest.mark.parametrize(
    ("event", "expected"),
    [(post("p2"), 1), (edit(actor_id="u2"), 2), (order(actor_id="u1"), 2), (order(actor_id="u2"), 2), (order(), 1)],
)
def test_single_event_with_a_key_takes_at_most_two_statements(event, expected):
    event.idempotency_key = "k"
    with CaptureQueriesContext(connection) as statements:
        record(event)
    assert len(statements) == expected


def test_another_write_is_kept():
    receipt = record_despite(edit(body="Second"), lambda: record(fact("post.deleted", "p1")))
    assert (receipt.aggregate_version, Post.objects.values_list("body", "deleted").get()) == (3, ("Second", True))


def test_erased_text_does_not_come_back_with_the_row():
    record_despite(fact("post.deleted", "p1"), lambda: destroy("p1"))
    assert Post.objects.values_list("body", "deleted").get() == (None, True)


def test_nothing_is_stored_under_a_destroyed_key():
    record_despite(order(payload={"n": 2}, actor_id="u1"), lambda: destroy("o1"))
    assert [event.payload for event in reading.history("order", "o1")] == [None, {"n": 2}]


def test_repaired_row_stays_repaired():
    sql("UPDATE content_post SET thread_id = 'wrong'")
    record_despite(edit(), lambda: jobs.run_here("replay", **replay.params_for("post")))
    assert drift() == []


def test_member_erased_meanwhile_is_denied_and_leaves_nothing():
    with pytest.raises(Denied):
        record_despite(post("p2"), lambda: erasure.close_member("u1", cause="test"))
    assert (count_events("post.created"), Post.objects.count()) == (1, 1)
    for table in ("ledger_heads", "ledger_data_keys"):
        assert not sql(f"SELECT 1 FROM {table} WHERE aggregate_id = 'p2'")


def test_erasure_that_is_committing_is_waited_for():
    with transaction.atomic():
        erasure.close_member("u1", cause="test")
        posting = in_thread(lambda: record(post("p2")))
        wait_until_blocked()
    with pytest.raises(Denied):
        posting.result()


def test_new_key_is_never_wrapped_by_a_retired_master_key():
    record_despite(post("p2"), rotation._switch_master_key)
    assert DataKey.objects.get(aggregate_id="p2").master_id == keyring.current_master_key().id


def test_race_with_a_fork_for_a_new_key_is_tried_again():
    relay.seal()
    forks.create(name="trial")
    with transaction.atomic():
        record(order(actor_id="u2", fork_id="trial"))
        writing = in_thread(lambda: record(order(actor_id="u2")))
        wait_until_blocked()
    assert writing.result(10)[0].aggregate_version == 2


def test_repeat_gets_its_receipt_though_the_event_cannot_be_applied_twice(monkeypatch):
    deletion = fact("post.deleted", "p1", idempotency_key="k")
    receipts = record(deletion)
    monkeypatch.setattr(Post, "apply", lambda post, event: [].remove("a tag"))
    assert record(deletion) == receipts
    with pytest.raises(ValueError, match="not in list"):
        record(edit())


@pytest.mark.parametrize("event", [order(), post("p2"), edit()])
def test_batch_is_recorded_after_a_single_event_lost_the_connection(event):
    ((backend,),) = sql("SELECT pg_backend_pid()")
    in_thread(lambda: sql("SELECT pg_terminate_backend(%s, 5000)", [backend])).result(10)
    with suppress(Unavailable):
        record(event)
    assert len(record(order(), order())) == 2
