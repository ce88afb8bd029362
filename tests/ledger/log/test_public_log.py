import gzip
import json
from datetime import UTC, datetime
from functools import reduce
from operator import and_, or_
from types import SimpleNamespace
from uuid import UUID

import httpx
from django.test import Client
from tlog_scales import tiles as their_tiles
from tlog_scales.backend import make_backend
from tlog_scales.reader import TilesReader

from ledger.delivery.witnesses.models import Contact
from ledger.formats import ids
from ledger.log import relay, tiles, tree
from ledger.publication.api import publish
from ledger.recorder import record
from tests.ledger.operations.backup.disasters import lose_everything, restore
from tests.support.accounts import refusal
from tests.support.background import drift, wait_for
from tests.support.bundles import key
from tests.support.facts import order
from tests.support.moderating import done, made
from tests.support.operations import archive_all, back_up, command, sealed_events
from tests.support.processes import ROOT, Processes
from tests.support.receiver import LOOPBACK
from tests.support.witnesses import ask_witnesses, real_witness, signers_of


def grow(count):
    record(*(order(f"o{number}") for number in range(count)))
    relay.seal()


def fetched(*path):
    response = Client().get(f"/log/{'/'.join(path)}")
    return response.content if response.status_code == 200 else None


def test_log_is_served_only_while_an_owner_has_it_on(api):
    owner, paths = api("owner"), ("checkpoint", "key", "keys", "tile/0/000.p/1", "tile/entries/000.p/1")
    grow(1)
    assert not any(map(fetched, paths))
    assert done(owner.post("publication/", {"log": True})) == {"log": True, "notices": False}
    assert all(map(fetched, paths))
    assert (fetched("key").decode(), drift()) == (f"{key()}\n", [])
    owner.post("publication/", {"log": False})
    assert not any(map(fetched, paths))


def test_outside_client_proves_entries_from_the_tiles_even_of_archived_events():
    publish(log=True)
    grow(600)
    hashes = [event.audit_hash for event in sealed_events()]
    archive_all()
    reader = TilesReader(SimpleNamespace(get=fetched))
    checkpoint = reader.get_checkpoint()
    assert reader.calculate_root_hash() == checkpoint.root_hash == tree.root(checkpoint.size)
    assert [reader.get_entry(position) for position in range(len(hashes))] == hashes
    for position in (0, 255, 256, 511, 512, 600):
        proof = reader.get_inclusion_proof(position, checkpoint.size)
        proof.check(their_tiles.leaf_hash(hashes[position]), checkpoint.root_hash)

    full, missing, note = (Client().get(f"/log/{path}") for path in ("tile/0/001", "tile/0/002", "checkpoint"))
    assert (len(full.content), full["Cache-Control"]) == (8192, "public, max-age=31536000, immutable")
    assert (full.cookies, full.get("Vary"), full["Content-Type"]) == ({}, None, "application/octet-stream")
    assert (missing.status_code, missing["Cache-Control"], note["Cache-Control"]) == (404, "no-store", "no-cache")
    odd = "0/0 0/000/ 00/000 0/x000/001 0/000.p/0 0/000.p/01 0/000.p/256 0/002.p/255 1/000 1/000.p/3 2/000.p/1 64/000"
    odd += f" entries/002 -1/000 0/00\N{SUPERSCRIPT TWO} 7/{'x999/' * 5}999 0/{'x999/' * 50}999"
    assert [path for path in odd.split() if fetched("tile", path)] == []


def test_long_paths_and_higher_levels_name_the_right_subtrees(monkeypatch):
    asked = []
    monkeypatch.setattr(tree, "size", lambda: 2**50)
    monkeypatch.setattr(tree, "roots", lambda ranges: asked.extend(ranges) or [])
    tiles.read("/".join(their_tiles.tile_path(2, 1234067, 2)[1:]))
    first = 1234067 * 256
    assert asked == [(first << 16, first + 1 << 16), (first + 1 << 16, first + 2 << 16)]


def random_bits(event_ids):
    numbers = [UUID(event_id).int & (1 << 64) - 1 for event_id in event_ids]
    return (reduce(or_, numbers) ^ reduce(and_, numbers)).bit_count()


def test_every_hash_covers_random_bits_that_no_caller_chooses(api, monkeypatch):
    """With the clock known too, an outsider still lacks 62 bits of each event, in this release and in the first."""
    monkeypatch.setattr(ids, "time_ns", lambda: 10**18)
    record(*(order(f"o{number}", occurred_at=datetime(2020, 1, 1, tzinfo=UTC)) for number in range(64)))
    released = map(
        json.loads, gzip.decompress((ROOT / "tests/released/0.1.0/audit.bundle.gz").read_bytes()).splitlines()
    )
    assert random_bits(event.event_id for event in sealed_events()) == 62
    assert random_bits(line["event_id"] for line in released if line["type"] == "event") == 62
    chosen = {"event_type": "order.placed", "aggregate_type": "order", "aggregate_id": "o", "payload": {}}
    assert refusal(api("platform").post("events/", chosen | {"event_id": ids.new_id()}))[::2] == (400, "event_id")


def test_real_witness_and_tile_client_follow_a_rotation_and_the_witness_exposes_a_restore(api, settings, tmp_path):
    settings.MODLEDGER_WEBHOOK_NETWORKS = [LOOPBACK]
    with real_witness(tmp_path / "witness") as (witness_url, witness_key):
        publish(log=True)
        made(api("operator").post("witnesses/", {"url": witness_url, "key": witness_key}))
        ask_witnesses()
        back_up(tmp_path / "backup")
        with Processes(tmp_path) as processes:
            processes.start("worker", MODLEDGER_WEBHOOK_NETWORKS=LOOPBACK)
            processes.start("beat")
            command("keys", "rotate", "signing")
            grow(300)
            size, log = tree.size(), f"{processes.serve().url}/log"
            wait_for(lambda: Contact.objects.get().size >= size, 120)
            current = httpx.get(f"{log}/key", trust_env=False).text.strip()
            backend = make_backend(log)
            backend.session.trust_env = False
            with backend.session:
                reader = TilesReader(backend)
                checkpoint = reader.get_checkpoint()
                proof = reader.get_inclusion_proof(size - 1, checkpoint.size)
                proof.check(their_tiles.leaf_hash(reader.get_entry(size - 1)), checkpoint.root_hash)
            assert signers_of(checkpoint.serialize(), current, witness_key) == {str(key()), witness_key}

        lose_everything()
        restore(tmp_path / "backup")
        assert Contact.objects.get().status == "cosigning"
        with Processes(tmp_path) as processes:
            # Nothing has happened since the restore, and no beat runs: a worker asks when it starts.
            processes.start("worker", MODLEDGER_WEBHOOK_NETWORKS=LOOPBACK)
            wait_for(lambda: Contact.objects.get().alarm, 120)
        assert "and this log had only" in Contact.objects.get().alarm
        grow(size + 50)
        ask_witnesses()
        assert "that are not this log's" in Contact.objects.get().alarm
