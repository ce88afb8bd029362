from datetime import UTC, datetime, timedelta, timezone
from enum import Enum
from uuid import UUID

import pytest
from django.db import IntegrityError, transaction

from ledger import __version__, db, errors, reading
from ledger.formats.envelope import NO_HASH, audit_hash
from ledger.keys import keyring
from ledger.log import relay
from ledger.models import DataKey, OutboxEntry
from ledger.recorder import NewEvent, receipts, record
from ledger.runtime import context
from moderation.content.models import Post, Thread
from tests.support.background import drift, verify
from tests.support.database import count_events, sql
from tests.support.facts import edit, fact, member, order, post, thread


def stored(*aggregate):
    return [event.stored for event in reading.history(*aggregate)]


def test_event_keeps_its_whole_envelope():
    occurred = datetime(2020, 1, 2, 3, 4, 5, 6, timezone(timedelta(hours=2)))
    envelope = {"actor_id": 7, "idempotency_key": "k", "correlation_id": "c", "causation_id": "d"}
    (receipt,) = record(order(12, {"a": 1}, occurred_at=occurred, metadata={"ip": "192.0.2.1"}, **envelope))
    document = next(reading.history("order", "12")).document()
    assert UUID(receipt.event_id).version == 7
    assert document == envelope | {
        "actor_id": "7",
        "event_id": receipt.event_id,
        "event_type": "order.placed",
        "aggregate_type": "order",
        "aggregate_id": "12",
        "aggregate_version": 1,
        "fork_id": "main",
        "subject_id": "7",
        "occurred_at": datetime(2020, 1, 2, 1, 4, 5, 6, UTC),
        "created_at": receipt.created_at,
        "schema_version": 0,
        "app_version": __version__,
        "recorded_by": "system:python",
        "origin": None,
        "previous_hash": NO_HASH.hex(),
        "audit_hash": receipt.audit_hash,
        "position": None,
        "payload": {"a": 1},
        "metadata": {"ip": "192.0.2.1"},
        "erased": [],
    }


def test_single_and_batched_writes_extend_one_chain():
    record(order())
    record(order(), order("other"), order())
    record(order(actor_id='a "quoted" \\ \n\x7f \N{BICYCLE} name'))
    events = stored("order", "o1")
    assert [event.aggregate_version for event in events] == [1, 2, 3, 4]
    assert [event.previous_hash for event in events] == [NO_HASH, *(event.audit_hash for event in events[:-1])]
    assert [audit_hash(event) for event in events] == [event.audit_hash for event in events]
    assert OutboxEntry.objects.count() == 5


@pytest.mark.parametrize("company", [[], [order("other")]], ids=["alone", "in a batch"])
def test_wrong_expected_version_is_refused_with_the_current_one(company):
    record(order(expected_version=0), order(expected_version=1))
    for wrong in (0, 1, 3):
        with pytest.raises(errors.VersionConflict) as refused:
            record(*company, order(expected_version=wrong))
        assert refused.value.details == {"current_version": 2}
    assert count_events() == 2


def test_batch_is_all_or_none():
    with pytest.raises(errors.InvalidTransition) as refused:
        record(member(), post(idempotency_key="k"), edit("never-created"))
    assert refused.value.index == 2
    assert (count_events(), Post.objects.count(), DataKey.objects.count(), OutboxEntry.objects.count()) == (0, 0, 0, 0)
    assert not record(post(body="Another", idempotency_key="k"))[0].repeated


def test_rolled_back_write_leaves_nothing_and_is_never_signed():
    with transaction.atomic():
        kept = record(post())
        with transaction.atomic():
            undone = record(order()) + record(edit())
            transaction.set_rollback(True)
        with pytest.raises(errors.InvalidTransition):
            _ = kept[0].signature
    assert (count_events(), Post.objects.get().body) == (1, "A body")
    assert kept[0].signature
    for receipt in undone:
        with pytest.raises(errors.InvalidTransition):
            _ = receipt.signature


def test_refusal_leaves_the_callers_transaction_usable():
    record(order(idempotency_key="k"))
    with transaction.atomic():
        with pytest.raises(errors.IdempotencyConflict):
            record(order("o2", idempotency_key="k"))
        record(order("o3"))
    assert count_events() == 2


def test_receipt_is_signed_over_each_field():
    document = record(order())[0].document()
    assert document["signature"].startswith(keyring.signer().verifier.name)
    assert receipts.is_genuine(document, keyring.verifiers())
    other = record(order())[0].document()
    for name in ("event_id", "aggregate_version", "audit_hash", "created_at"):
        assert not receipts.is_genuine(document | {name: other[name]}, keyring.verifiers())


@pytest.mark.parametrize(
    ("event", "error"),
    [
        (post(), errors.InvalidTransition),
        (edit("p2"), errors.InvalidTransition),
        (fact("post.liked", "p1"), errors.UnknownEventType),
        (NewEvent("thread.deleted", "post", "p1", {}), errors.UnknownEventType),
        (NewEvent("post.deleted", "order", "p1", {}), errors.Invalid),
        (fact("ledger.denied", "x"), errors.ReservedEventType),
        (fact("identity.anything", "x"), errors.ReservedEventType),
        (NewEvent("order.placed", "ledger.denial", "x", {}), errors.UnknownEventType),
        (edit(schema_version=2), errors.FutureVersion),
        (order(schema_version=1), errors.FutureVersion),
        (order(fork_id="unknown"), errors.NotFound),
    ],
)
def test_impossible_event_is_refused(event, error):
    record(post())
    with pytest.raises(error):
        record(event)
    assert count_events() == 1


def test_untidy_but_real_history_is_accepted():
    record(post(author=None, thread_id="never-seen"), fact("post.deleted", "p1"), edit(actor_id="stranger"))
    record(thread(title="Ends in a space "), fact("thread.moved", "t1", {"category_id": 9}))
    assert Post.objects.values_list("body", "deleted", "author_user_id").get() == ("An edited body", True, None)
    assert Thread.objects.values_list("title", "category_id").get() == ("Ends in a space ", "9")


def test_email_that_is_left_out_stays_and_null_removes_it(api):
    def email_after(event_type, **payload):
        record(fact(event_type, "u1", {"username": "ada", **payload}))
        return reader.get("entities/user/u1/").json()["state"]["email"]

    reader = api("platform")
    assert email_after("user.registered", email="ada@example.org") == "ada@example.org"
    assert email_after("user.updated") == "ada@example.org"
    assert email_after("user.updated", email=None) is None
    assert drift() == []


@pytest.mark.parametrize("damage", ["DELETE FROM content_post", "UPDATE content_post SET version = 1, deleted = false"])
def test_write_refolds_a_row_that_is_missing_or_behind(damage):
    record(post(), fact("post.deleted", "p1"))
    sql(damage)
    record(edit())
    assert Post.objects.values_list("version", "deleted", "author_user_id").get() == (3, True, "u1")


def test_context_stamps_actor_correlation_and_causation():
    with context.acting(actor_id="staff:1", recorded_by="token:2", correlation_id="c", causation_id="d"):
        record(order())
    (event,) = stored("order", "o1")
    assert (event.actor_id, event.recorded_by, event.correlation_id, event.causation_id) == (
        "staff:1",
        "token:2",
        "c",
        "d",
    )


@pytest.mark.parametrize("table", ["events", "log", "checkpoints", "idempotency", "requests"])
def test_database_refuses_to_change_history(table):
    record(order(idempotency_key="k"))
    relay.seal()
    column = {"checkpoints": "note", "requests": "result", "idempotency": "given"}.get(table, "audit_hash")
    for statement in (
        f"UPDATE ledger_{table} SET {column} = {column}",
        f"DELETE FROM ledger_{table}",
        f"TRUNCATE ledger_{table}",
    ):
        with pytest.raises(IntegrityError, match="append-only"):
            sql(statement)
    assert verify()["ok"]


@pytest.mark.parametrize(
    "write",
    [
        lambda: Post.objects.get().save(),
        lambda: Post.objects.get().delete(),
        lambda: Post.objects.update(body="x"),
        lambda: Post._base_manager.all().delete(),
        lambda: Post.objects.create(id="p2"),
        lambda: Post.objects.bulk_create([Post(id="p2")]),
        lambda: Post.objects.bulk_update(list(Post.objects.all()), ["body"]),
    ],
)
def test_state_cannot_be_written_around_the_recorder(write):
    record(post())
    with pytest.raises(errors.UnrecordedWrite):
        write()


def test_longest_ids_fit_every_index():
    def longest(seed):
        return "".join(chr(0x20000 + (seed * 7919 + n * n * 31) % 40000) for n in range(512))

    ids = {name: longest(n) for n, name in enumerate(("actor_id", "idempotency_key", "correlation_id", "causation_id"))}
    record(NewEvent(longest(5), longest(6), longest(7), {}, subject_id=longest(8), **ids))
    record(post(longest(9), author=longest(10), thread_id=longest(11)), member(longest(12), longest(13) * 9))
    assert relay.seal() == 3
    assert verify()["ok"]


def test_member_of_an_enum_means_its_value():
    names = Enum("Names", {"PLACED": "order.placed", "ORDER": "order"}, type=str)
    record(NewEvent(names.PLACED, names.ORDER, Enum("Ids", {"FIRST": 1}, type=int).FIRST, {}))
    assert sql("SELECT event_type, aggregate_type, aggregate_id FROM ledger_events") == [("order.placed", "order", "1")]


@pytest.mark.parametrize("make", [order, post])
def test_database_that_was_never_migrated_says_so(make):
    with db.second_connection() as other, db.using(other):
        sql("SET search_path = nowhere")
        with pytest.raises(errors.Misconfigured, match="modledger migrate"):
            record(make())
