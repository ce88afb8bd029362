import random
import shutil
from threading import Event

import pytest
from django.db import transaction

from ledger import errors
from ledger.formats import merkle
from ledger.formats.checkpoint import Checkpoint
from ledger.keys import keyring
from ledger.log import checkpoint_copies, relay, tree
from ledger.models import LogEntry, SignedCheckpoint
from ledger.recorder import record
from ledger.runtime import conf, heartbeats
from ledger.store import event_store
from tests.ledger.formats.test_merkle import plain_root
from tests.support.background import in_thread, verify, wait_for
from tests.support.database import count_events, sql, tamper
from tests.support.facts import order


def origin():
    return keyring.signer().verifier.name


def test_stored_tree_proves_every_position_at_every_size():
    hashes = []
    for batch in (1, 2, 5, 13):
        hashes += [bytes.fromhex(receipt.audit_hash) for receipt in record(*[order(n) for n in range(batch)])]
        relay.seal()
    checkpoint = tree.latest_checkpoint()
    assert (checkpoint.size, checkpoint.root) == (21, plain_root(hashes))
    assert checkpoint.is_signed_by(keyring.verifiers())
    for size in range(1, 22):
        root = plain_root(hashes[:size])
        assert merkle.is_consistent(size, 21, tree.consistency_proof(size, 21), root, checkpoint.root)
        for position in range(size):
            assert merkle.is_included(
                merkle.leaf_hash(hashes[position]), position, size, tree.inclusion_proof(position, size), root
            )


def test_slow_commit_is_sealed_late_and_never_skipped():
    with transaction.atomic():
        (slow,) = record(order("slow"))
        assert in_thread(lambda: record(order("quick")) and relay.seal()).result(30) == 1
    relay.seal()
    assert event_store.sealed(1, 10)[0].event_id == slow.event_id


def test_rival_relays_and_rollbacks_leave_no_gap_and_keep_each_aggregates_order():
    def write(seed):
        rng = random.Random(seed)
        for _ in range(60):
            with transaction.atomic():
                record(*[order(rng.randrange(5)) for _ in range(rng.randint(1, 3))])
                transaction.set_rollback(rng.random() < 0.2)

    stop = Event()
    relays = [in_thread(lambda: relay.run(stop)) for _ in range(2)]
    try:
        for writer in [in_thread(lambda seed=seed: write(seed)) for seed in range(3)]:
            writer.result(90)
        wait_for(lambda: tree.size() == count_events())
    finally:
        stop.set()
    for running in relays:
        running.result(30)
    events = event_store.sealed(0, 1000)
    assert [event.position for event in events] == list(range(count_events()))
    for name in "01234":
        versions = [event.aggregate_version for event in events if event.aggregate_id == name]
        assert versions == list(range(1, len(versions) + 1))
    assert verify()["ok"]


def test_event_changed_before_sealing_is_not_signed_for():
    _, changed = record(order("o1"), order("o2"))
    tamper("UPDATE ledger_events SET payload = '{\"a\":1}' WHERE aggregate_id = 'o2'")
    with pytest.raises(errors.Damaged, match=changed.event_id):
        relay.seal()
    assert tree.latest_checkpoint().size == 1


def test_relay_stops_signing_when_the_database_was_rolled_back():
    for _ in range(2):
        record(order())
        relay.seal()
    tamper("DELETE FROM ledger_log WHERE position = 1; DELETE FROM ledger_checkpoints WHERE size = 2")
    record(order("other"))
    stop = Event()
    running = in_thread(lambda: relay.run(stop))
    try:
        wait_for(lambda: "rolled back" in heartbeats.trouble("relay"))
    finally:
        stop.set()
    running.result(30)
    assert LogEntry.objects.count() == 1


def test_relay_does_not_build_on_a_changed_tree():
    record(order(), order())
    relay.seal()
    tamper("UPDATE ledger_log SET nodes = sha256(nodes) WHERE position = 1")
    record(order())
    with pytest.raises(errors.Damaged, match="contradicts"):
        relay.seal()


def test_copies_are_caught_up_and_survive_a_torn_line():
    record(order())
    relay.seal()
    shutil.rmtree(conf.home() / "checkpoints")
    checkpoint_copies.catch_up(origin())
    with (checkpoint_copies.folder(origin()) / "history.jsonl").open("a") as file:
        file.write('\n"cut sho')
    record(order())
    relay.seal()
    notes = list(SignedCheckpoint.objects.order_by("id").values_list("note", flat=True))
    assert [copy.note for _, copy in checkpoint_copies.history(origin())] == notes
    assert checkpoint_copies.latest(origin()).note == notes[-1]


def test_position_and_checkpoint_become_visible_together(monkeypatch):
    record(order())
    seen = []
    look = "SELECT (SELECT count(*) FROM ledger_log), (SELECT max(size) FROM ledger_checkpoints)"
    monkeypatch.setattr(relay, "on_seal", [lambda events: seen.extend(in_thread(lambda: sql(look)).result(30))])
    relay.seal()
    assert seen + sql(look) == [(0, 0), (1, 1)]


@pytest.mark.parametrize(
    "save", [lambda note: "\ufeff" + note.replace("\n", "\r\n"), str.strip, lambda note: f"\n{note}\n\n"]
)
def test_checkpoint_reads_the_same_however_it_was_saved(tmp_path, save):
    checkpoint = tree.latest_checkpoint()
    (tmp_path / "saved").write_bytes(save(checkpoint.note).encode())
    assert Checkpoint.read(tmp_path / "saved") == checkpoint
