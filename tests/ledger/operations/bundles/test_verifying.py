import codecs
import gzip
import json
from hashlib import sha256

import pytest
from django.core.management import CommandError

from ledger.errors import Invalid
from ledger.formats import canonical
from ledger.formats.checkpoint import Checkpoint
from ledger.keys import keyring
from ledger.log import relay, tree
from ledger.operations.backup import loss
from ledger.operations.forks import services as forks
from ledger.operations.keys import rotation
from ledger.recorder import record
from tests.support.bundles import checked, exported, key, resealed
from tests.support.database import count_events, tamper
from tests.support.facts import edit, order, post
from tests.support.operations import archive_all, command
from tests.support.processes import run

P1 = [("post", "p1")]


@pytest.fixture
def saved():
    """A checkpoint of the first three of five events."""
    record(post(body="A secret body"), order(payload={"note": 'é "\u2028\n\0'}), edit(metadata={"ip": "192.0.2.1"}))
    relay.seal()
    checkpoint = tree.latest_checkpoint()
    record(post("p2"), edit())
    return checkpoint


def kind_of(report):
    return report["damage"]["kind"]


def test_bundle_verifies_with_no_database_and_no_data_folder(saved, tmp_path):
    command("export_events", tmp_path / "b")
    (tmp_path / "key").write_bytes(codecs.BOM_UTF8 + f"{key()}\r\n".encode())
    (tmp_path / "note").write_text(saved.note)
    arguments = ("--bundle", tmp_path / "b", "--key", tmp_path / "key", "--checkpoint", tmp_path / "note")
    done = run("verify", *arguments, "--report", tmp_path / "report", MODLEDGER_HOME=str(tmp_path / "home"))
    assert (done.returncode, done.stderr) == (0, "")
    assert not (tmp_path / "home").exists()
    report = json.loads((tmp_path / "report").read_text())
    assert (report["events"], report["grew_from"]["size"], report["root_hash"]) == (5, 3, tree.root(5).hex())
    assert report == checked((tmp_path / "b").read_bytes(), saved=saved)
    assert report.pop("report_hash") == sha256(canonical.encode(report)).hexdigest()


def test_bundle_holds_no_personal_text_no_key_and_no_fork(saved):
    forks.create(name="trial")
    record(order("forked-order", fork_id="trial"))
    assert not [text for text in (b"secret", b"192.0.2.1", b"forked-order") if text in exported()]
    assert count_events("ledger.bundle_exported") == 3


@pytest.mark.parametrize("options", [{}, {"aggregates": P1, "readable": True}])
def test_any_changed_byte_fails(options):
    record(post(), order())
    bundle = exported(**options)
    assert checked(bundle)["ok"]
    for place, byte in enumerate(bundle):
        changed = bundle[:place] + bytes([byte ^ (1 << place % 8)]) + bundle[place + 1 :]
        assert not checked(changed)["ok"], place


def test_cut_off_lengthened_or_resaved_file_fails(saved):
    bundle = exported()
    rows = bundle.splitlines(keepends=True)
    for end in (0, len(bundle) // 2, len(bundle) - 1, len(bundle) - len(rows[-1])):
        assert kind_of(checked(bundle[:end])) == "truncated"
    assert kind_of(checked(bundle + b"\n")) == "inserted"
    assert kind_of(checked(bundle[:-1] + b" \n")) == "altered"
    for resaved in (bundle.replace(b"\n", b"\r\n"), bundle.replace(b"\n", b"\r"), codecs.BOM_UTF8 + bundle):
        assert "saved as text" in checked(resaved)["damage"]["message"]
    assert "Empty line" in checked(bundle + b"\n")["damage"]["message"]
    assert "unpack" in checked(gzip.compress(bundle))["damage"]["message"]


@pytest.mark.parametrize(
    ("options", "change", "kind"),
    [
        ({}, lambda rows: rows.pop(2), "deleted"),
        ({}, lambda rows: rows.pop(), "truncated"),
        ({}, lambda rows: rows.append(rows[-1]), "inserted"),
        ({}, lambda rows: setattr(rows[2], "actor_id", "u9"), "altered"),
        ({"aggregates": P1}, lambda rows: rows.pop(2), "reordered"),
        ({"aggregates": P1}, lambda rows: rows[1].proof.reverse(), "rewritten"),
        ({"aggregates": P1}, lambda rows: rows[0].aggregates.append(("post", "p2")), "deleted"),
        (
            {"readable": True},
            lambda rows: rows[1].keys.update(dict.fromkeys(rows[1].keys, *rows[4].keys.values())),
            "missing_key",
        ),
    ],
)
def test_even_the_keys_holder_cannot_seal_what_the_checkpoint_does_not_cover(saved, options, change, kind):
    assert kind_of(checked(resealed(exported(**options), change))) == kind


def test_events_that_swap_positions_do_not_give_the_root(saved):
    def swap(rows):
        rows[1], rows[2] = rows[2], rows[1]
        rows[1].position, rows[2].position = 0, 1

    assert kind_of(checked(resealed(exported(), swap))) == "rewritten"


def test_event_changed_in_the_database_is_named(saved):
    relay.seal()
    ((event_id,),) = tamper("UPDATE ledger_events SET payload = '\\xff' WHERE aggregate_id = 'o1' RETURNING event_id")
    assert checked(exported())["damage"]["event_id"] == str(event_id)


def test_another_ledgers_key_fails(saved):
    assert kind_of(checked(exported(), keyring.new_signer().verifier)) == "bad_signature"


@pytest.mark.parametrize("aggregates", [None, P1])
def test_saved_checkpoint_exposes_a_rewrite_or_a_rollback(saved, aggregates):
    bundle = exported(aggregates=aggregates, since=saved)
    assert checked(bundle, saved=saved)["ok"]
    for signer, size, kind in [
        (keyring.signer(), 3, "rewritten"),
        (keyring.signer(), 5, "rewritten"),
        (keyring.signer(), 9, "truncated"),
        (keyring.new_signer(), 3, "bad_signature"),
    ]:
        assert kind_of(checked(bundle, saved=Checkpoint.signed(signer, size, bytes(32)))) == kind


def test_partial_bundle_does_not_claim_growth_that_it_cannot_prove(saved):
    with pytest.raises(Invalid, match="export_events --checkpoint"):
        checked(exported(aggregates=P1), saved=saved)


def test_current_key_vouches_for_checkpoints_of_a_retired_one(saved):
    old, earlier = key(), exported()
    rotation.rotate_signing_key()
    bundle = exported()
    assert "exported before a rotation" in checked(earlier)["damage"]["message"]
    assert checked(bundle, saved=saved)["ok"]
    assert "rotated" in checked(bundle, old)["damage"]["message"]


def test_after_an_accepted_loss_only_a_checkpoint_whose_events_survived_passes(saved):
    relay.seal()
    lost = Checkpoint.signed(keyring.signer(), 6, bytes(32))
    loss.accept(presumed=True)
    bundle = exported()
    assert checked(bundle, saved=saved)["origin"] != saved.origin
    assert "accepted loss" in checked(bundle, saved=lost)["damage"]["message"]


def test_archived_events_are_exported_as_before(saved):
    before = exported(aggregates=P1), exported()
    archive_all()
    assert exported().splitlines()[1:6] == before[1].splitlines()[1:6]
    assert checked(exported(aggregates=P1))["events"] == checked(before[0])["events"] == 3


def test_report_on_the_ledger_is_the_same_for_the_same_findings(saved, tmp_path):
    relay.seal()
    for name in "ab":
        command("verify", "--report", tmp_path / name)
    tamper("UPDATE ledger_events SET actor_id = 'u9' WHERE aggregate_id = 'o1'")
    with pytest.raises(CommandError, match="damaged"):
        command("verify", "--report", tmp_path / "c")
    one, same, damaged = (json.loads((tmp_path / name).read_text()) for name in "abc")
    assert one == same
    assert (one["root_hash"], damaged["damage"]["position"]) == (tree.root(5).hex(), 1)


def test_bad_arguments_are_refused_and_spoil_no_file(saved, tmp_path):
    path = tmp_path / "b"
    path.write_text("earlier")
    for arguments, message in [
        (("export_events", path, "--aggregate", "post", "p9"), "no post p9"),
        (("export_events", tmp_path / "no" / "b"), "folder that exists"),
        (("verify", "--bundle", path), "go together"),
        (("verify", "--bundle", path, "--key", "missing.txt"), "neither"),
        (("verify", "--bundle", path, "--key", key(), "--report", path), "overwrite"),
        (("verify", "--bundle", path, "--key", key()), "does not start as a bundle"),
    ]:
        with pytest.raises(CommandError, match=message):
            command(*arguments)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")
    assert count_events("ledger.%") == 0
