import pytest

from ledger import reading
from ledger.formats import merkle
from ledger.formats.checkpoint import Checkpoint
from ledger.formats.envelope import COLUMNS, audit_hash
from ledger.integrity.verification import leftovers, sealed
from ledger.keys import keyring
from ledger.log import relay, tree
from ledger.recorder import record
from tests.support.background import verify
from tests.support.database import rows_read, sql, tamper
from tests.support.facts import edit, order, post
from tests.support.processes import run

CHANGES = {
    "uuid": "gen_random_uuid()",
    "text": "coalesce({}, '') || 'x'",
    "integer": "{} + 50",
    "bytea": "coalesce({}, '') || 'x'::bytea",
    "timestamp with time zone": "{} + interval '1 microsecond'",
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(sealed, "RANGE", 4)
    monkeypatch.setattr(leftovers, "BATCH", 2)


@pytest.fixture
def events():
    """Seven sealed events: orders at positions 0, 2, 4 and 6, and a post's between them."""
    receipts = []
    for event in (order(), post(), order(), edit(), order(), edit(), order()):
        receipts += record(event)
        relay.seal()
    return [receipt.event_id for receipt in receipts]


def damage(**params):
    result = verify(**params)
    assert not result["ok"]
    return result["damage"]["kind"], result["damage"]["event_id"]


def rewrite_orders():
    """Change the orders' payloads, and give the whole chain fresh hashes."""
    previous = bytes(32)
    for event in [event.stored for event in reading.history("order", "o1")]:
        event.payload, event.previous_hash = b'{"forged":true}', previous
        previous = audit_hash(event)
        values = [event.payload, event.previous_hash, previous, event.event_id]
        tamper("UPDATE ledger_events SET payload = %s, previous_hash = %s, audit_hash = %s WHERE event_id = %s", values)
    tamper("UPDATE ledger_heads SET audit_hash = %s WHERE aggregate_type = 'order'", [previous])


def rewrite_tree():
    frontier = merkle.Frontier()
    for position, digest in sql(
        "SELECT position, event.audit_hash FROM ledger_log JOIN ledger_events event USING (event_id) ORDER BY 1"
    ):
        tamper(
            "UPDATE ledger_log SET audit_hash = %s, nodes = %s WHERE position = %s",
            [digest, frontier.append(digest), position],
        )
    return frontier


def test_sound_ledger_verifies_sealed_or_not(events):
    record(edit(), order(), order("o2"))
    assert verify() == {"ok": True, "events": 10, "size": 7}


def test_work_is_linear_when_the_planners_statistics_are_stale(monkeypatch):
    monkeypatch.setattr(sealed, "RANGE", 1000)
    monkeypatch.setattr(leftovers, "BATCH", 1000)
    for start in range(0, 4000, 1000):
        record(*map(order, range(start, start + 1000)))
        relay.seal()
        if start == 0:
            # Each later page lies beyond the ids that the statistics know, so it looks like a single row.
            sql("ANALYZE ledger_events, ledger_log, ledger_heads")
    before = rows_read()
    assert verify()["ok"]
    assert rows_read() - before < 40 * 4000


def test_empty_ledger_verifies():
    assert verify()["ok"]


@pytest.mark.parametrize("column", COLUMNS)
def test_change_to_any_column_names_the_event(events, column):
    types = dict(
        sql("SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 'ledger_events'")
    )
    assert set(types) == {*COLUMNS, "partition"}
    tamper(
        f"UPDATE ledger_events SET {column} = {CHANGES[types[column]].format(column)} WHERE event_id = %s", [events[3]]
    )
    assert damage() == ("altered", events[3])


@pytest.mark.parametrize("change", ["occurred_at = 'infinity'", "created_at = '-infinity'"])
def test_time_that_python_cannot_hold_is_named_too(events, change):
    tamper(f"UPDATE ledger_events SET {change} WHERE event_id = %s", [events[3]])
    assert damage() == ("altered", events[3])


def test_first_of_several_bad_events_is_named(events):
    tamper("UPDATE ledger_events SET actor_id = 'x' WHERE event_id = %s", [events[1]])
    tamper("DELETE FROM ledger_events WHERE event_id = %s", [events[2]])
    assert damage() == ("altered", events[1])


def test_deleted_event_is_named(events):
    tamper("DELETE FROM ledger_events WHERE event_id = %s", [events[2]])
    assert damage() == ("deleted", events[2])


def test_event_deleted_with_its_leaf_is_found(events):
    tamper("DELETE FROM ledger_events WHERE event_id = %s", [events[2]])
    tamper("DELETE FROM ledger_log WHERE position = 2")
    assert verify()["damage"] | {"message": ""} == {"kind": "deleted", "event_id": None, "position": 2, "message": ""}


def test_cut_off_tail_is_named(events):
    tamper("DELETE FROM ledger_events WHERE event_id = ANY(%s::uuid[])", [events[5:]])
    assert damage() == ("truncated", events[5])


def test_tail_cut_from_every_table_is_exposed_by_the_outside_copy(events):
    tamper("DELETE FROM ledger_events WHERE event_id = ANY(%s::uuid[])", [events[5:]])
    tamper("DELETE FROM ledger_log WHERE position >= 5; DELETE FROM ledger_checkpoints WHERE size > 5")
    found = verify()["damage"]
    assert (found["kind"], found["position"]) == ("truncated", 5)


@pytest.mark.parametrize(
    ("table", "column", "values"), [("ledger_events", "aggregate_version", (2, 3)), ("ledger_log", "position", (2, 4))]
)
def test_swapped_pair_is_named(events, table, column, values):
    one, other = values
    for event_id, value in ((events[2], 99), (events[4], one), (events[2], other)):
        tamper(f"UPDATE {table} SET {column} = %s WHERE event_id = %s", [value, event_id])
    assert damage() == ("reordered", events[2 if table == "ledger_events" else 4])


def test_chain_rewritten_with_fresh_hashes_is_named(events):
    rewrite_orders()
    assert damage() == ("rewritten", events[0])


def test_rewrite_of_the_tree_too_contradicts_the_signed_checkpoints(events):
    rewrite_orders()
    rewrite_tree()
    tamper("DELETE FROM ledger_checkpoints")
    assert damage() == ("rewritten", events[0])


def test_checkpoint_under_another_key_is_refused(events):
    forged = Checkpoint.signed(type(keyring.signer()).generate(keyring.signer().verifier.name), 7, tree.root(7))
    tamper("UPDATE ledger_checkpoints SET note = %s WHERE size = 7", [forged.note])
    assert damage()[0] == "bad_signature"


def test_saved_checkpoint_must_be_part_of_the_log(events):
    assert verify(checkpoint=Checkpoint.signed(keyring.signer(), 3, tree.root(3)).note)["ok"]
    assert damage(checkpoint=Checkpoint.signed(keyring.signer(), 3, tree.root(2)).note)[0] == "rewritten"
    assert damage(checkpoint=Checkpoint.signed(keyring.signer(), 8, tree.root(7)).note)[0] == "truncated"


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM ledger_data_keys",
        "UPDATE ledger_data_keys SET wrapped = sha256(wrapped)",
        "UPDATE ledger_data_keys SET wrapped = NULL, erased_at = now(), erased_by = log.event_id FROM ledger_log log",
    ],
)
def test_missing_key_that_no_erasure_accounts_for_is_damage(events, statement):
    tamper(statement)
    assert damage() == ("missing_key", events[1])


@pytest.mark.parametrize(
    ("statement", "kind"),
    [
        ("UPDATE ledger_events SET payload = '[]' WHERE event_id = %s", "altered"),
        ("DELETE FROM ledger_events WHERE event_id = %s", "deleted"),
        ("DELETE FROM ledger_outbox WHERE event_id = %s", "inserted"),
    ],
)
def test_damage_to_an_unsealed_event_is_named(events, statement, kind):
    (receipt,) = record(order())
    tamper(statement, [receipt.event_id])
    assert damage() == (kind, receipt.event_id)


@pytest.mark.parametrize(
    "statement",
    ["UPDATE ledger_heads SET version = 2", "UPDATE ledger_heads SET audit_hash = 'x'", "DELETE FROM ledger_heads"],
)
def test_changed_chain_head_is_damage(events, statement):
    tamper(f"{statement} WHERE aggregate_type = 'order'")
    assert damage()[1] in events[::2]


def test_command_exits_with_1_and_names_the_event_and_the_damage(events):
    assert run("verify").returncode == 0
    tamper("UPDATE ledger_events SET actor_id = 'x' WHERE event_id = %s", [events[3]])
    done = run("verify")
    assert done.returncode == 1
    assert f"altered: event {events[3]} at position 3" in done.stderr
