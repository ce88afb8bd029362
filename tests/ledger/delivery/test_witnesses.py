import json
import shutil
from contextlib import ExitStack
from datetime import timedelta
from threading import Event

import pytest
from django.core.management import CommandError
from django.utils import timezone

from ledger.delivery.witnesses import rounds, signing_keys
from ledger.delivery.witnesses.models import Contact, Cosignature
from ledger.formats import cosignatures
from ledger.formats.checkpoint import Checkpoint
from ledger.formats.cosignatures import WitnessKey
from ledger.formats.signed_notes import Signer
from ledger.keys import keyring
from ledger.log import checkpoint_copies, cosigned, relay, tree
from ledger.operations.backup import loss
from ledger.operations.keys import rotation
from ledger.recorder import record
from tests.ledger.operations.backup.disasters import copy_database
from tests.support.accounts import refusal
from tests.support.background import drift, wait_for
from tests.support.bundles import exported, key
from tests.support.database import count_events, sql, tamper
from tests.support.facts import order, shared_data
from tests.support.operations import command
from tests.support.receiver import LOOPBACK
from tests.support.witnesses import StandIn, ask_witnesses, signers_of


@pytest.fixture
def witness_named(settings, monkeypatch):
    settings.MODLEDGER_WEBHOOK_NETWORKS = [LOOPBACK]
    monkeypatch.setattr(cosigned, "_pause", lambda: pytest.fail("It waited for a witness."))
    with ExitStack() as running:
        yield lambda *name, **options: running.enter_context(StandIn(*name, **options))


@pytest.fixture
def witness(witness_named):
    return witness_named()


def grow(count=3):
    receipts = record(*(order(f"o{number}") for number in range(count)))
    relay.seal()
    return receipts[-1]


def contact(witness):
    return Contact.objects.get(id=witness.id)


def down(request):
    return 503, ""


@pytest.mark.parametrize("post_quantum", [False, True])
def test_cosignature_is_served_with_the_checkpoint_in_proofs_and_in_bundles(witness_named, api, tmp_path, post_quantum):
    witness, auditor = witness_named(post_quantum=post_quantum), api("auditor")
    receipt = grow()
    ask_witnesses()
    notes = [auditor.get("log/checkpoint/").text]
    (tmp_path / "bundle").write_bytes(exported())
    grow()
    notes += [auditor.get(f"events/{receipt.event_id}/proof/").json()["checkpoint"], cosigned.published().note]
    assert [signers_of(note, key(), witness.key) for note in notes] == [{str(key()), witness.key}] * 3
    assert "stranger" not in notes[0]

    other = witness_named("witness.test/w2")
    for subject in ((), ("--bundle", tmp_path / "bundle", "--key", key())):
        assert f"{witness.name} cosigned the first {witness.size}" in command(
            "verify", *subject, "--witness", witness.key
        )
        with pytest.raises(CommandError, match=r"no valid cosignature by witness\.test/w2"):
            command("verify", *subject, "--witness", witness.key, "--witness", other.key)


def test_bundle_waits_for_a_working_witness(witness, monkeypatch):
    ask_witnesses()
    grow()
    monkeypatch.setattr(cosigned, "_pause", ask_witnesses)
    assert signers_of(json.loads(exported().splitlines()[0])["checkpoint"], witness.key)


def test_idle_ledger_stays_idle_and_cosignatures_do_not_pile_up(witness):
    for _ in range(4):
        grow()
        ask_witnesses()
    events = count_events()
    ask_witnesses()
    assert (witness.statuses, Cosignature.objects.count()) == ([200] * 4, 1)
    Contact.objects.update(asked_at=timezone.now() - rounds.REFRESH)
    ask_witnesses()
    ask_witnesses(everyone=True)
    assert (witness.statuses, count_events(), drift()) == ([200] * 6, events, [])


def test_witness_that_hangs_or_fails_delays_nothing(witness_named):
    slow, quick, release = witness_named("slow"), witness_named("quick"), Event()
    ask_witnesses()
    both = slow.size
    slow.answer = lambda request: release.wait(60) and down(request)
    grow()
    threads = rounds.start()
    wait_for(lambda: contact(quick).size == tree.size())
    grow()
    (again,) = rounds.start()
    again.join()
    assert (contact(quick).size, contact(slow).status) == (tree.size(), "cosigning")
    release.set()
    for thread in threads:
        thread.join()

    assert (contact(slow).status, contact(slow).error) == ("failing", "It answered 503.")
    assert contact(slow).rests_until > contact(slow).asked_at
    assert cosigned.published().size == cosigned.awaited(tree.size()).size == tree.size()
    assert signers_of(cosigned.covering(both).note, slow.key, quick.key) == {slow.key, quick.key}
    slow.answer = None
    ask_witnesses()
    assert signers_of(cosigned.published().note, slow.key, quick.key) == {slow.key, quick.key}


def test_public_checkpoint_moves_on_when_nobody_asks_the_witnesses(witness, monkeypatch):
    ask_witnesses()
    grow()
    assert cosigned.published().size == witness.size < tree.size()
    monkeypatch.setattr(cosigned, "PATIENCE", timedelta(0))
    assert cosigned.published().size == cosigned.awaited(tree.size()).size == tree.size()


@pytest.mark.parametrize(
    "answer", [(200, ""), (200, "— witness.test/w1 AAAA\n"), (409, "x\n"), (409, "1\n"), (302, "")]
)
def test_nonsense_is_a_failure_that_is_neither_kept_nor_an_alarm(witness, answer):
    grow()
    witness.answer = lambda request: answer
    ask_witnesses()
    assert (contact(witness).status, Cosignature.objects.count()) == ("failing", 0)
    assert len(witness.statuses) <= 2


def test_cosignature_of_another_checkpoint_is_not_kept(witness):
    answers = []
    witness.answer = lambda request: (
        answers[0] if answers else answers.append(witness.add_checkpoint(request)) or answers[0]
    )
    ask_witnesses()
    grow()
    ask_witnesses()
    assert "no valid cosignature" in contact(witness).error


def test_lost_answer_is_made_up_for(witness):
    witness.answer = lambda request: witness.add_checkpoint(request) and down(request)
    ask_witnesses()
    witness.answer = None
    grow()
    ask_witnesses()
    assert (witness.statuses, contact(witness).status) == ([503, 409, 200], "cosigning")


def test_rotations_lock_us_out_of_no_witness_and_the_old_key_goes_once_it_knows_the_new(witness, api, admin_as):
    first = keyring.signer()
    ask_witnesses()
    rotation.rotate_signing_key()
    assert signers_of(cosigned.published().note, key(), witness.key) == {str(key()), witness.key}
    for kind in ("signing", "master"):
        command("keys", "rotate", kind)
        ask_witnesses()
        assert (contact(witness).status, witness.size) == ("cosigning", tree.size())
    assert signers_of(cosigned.latest().note, key(), first.verifier, witness.key) == {str(key()), witness.key}
    assert "has not accepted our current key" in admin_as("auditor").get("/admin/witnesses/").text
    assert first.secret_text().split("+", 4)[4] not in str(sql("TABLE witnesses_contact"))

    witness.trusted = [str(key())]
    grow()
    ask_witnesses()
    assert [signer.verifier for signer in signing_keys.to_try(contact(witness))] == [key()]
    assert f'modledger_witness_needs_key{{witness="{witness.name}"}} 0.0' in api("operator").get("/metrics").text
    rotation.rotate_signing_key()
    ask_witnesses()
    assert contact(witness).status == "cosigning"


@pytest.mark.parametrize(("longer_by", "forked"), [(-5, 422), (0, 422), (0, 409), (5, 422)])
def test_rollback_is_exposed_whether_the_new_history_is_shorter_or_longer(witness, api, admin_as, longer_by, forked):
    witness.forked = forked
    ask_witnesses()
    put_back = copy_database()
    grow(10)
    ask_witnesses()
    put_back()
    shutil.rmtree(checkpoint_copies.folder(key().name))
    assert contact(witness).status == "cosigning"
    grow(10 + longer_by)
    ask_witnesses()
    assert f"It has cosigned {witness.size} events" in contact(witness).alarm

    witness.answer = down
    ask_witnesses()
    assert f'modledger_witness_alarm{{witness="{witness.name}"}} 1.0' in api("operator").get("/metrics").text
    assert "has seen another history" in admin_as("moderator").get("/admin/").text
    with pytest.raises(CommandError, match="has seen another history"):
        command("verify", "--witness", witness.key)


def test_new_origin_starts_afresh_with_a_witness(witness):
    ask_witnesses()
    loss.accept(presumed=True)
    ask_witnesses()
    assert "does not know this log" in contact(witness).error
    assert not signers_of(cosigned.covering(1).note, witness.key)
    witness.trusted, witness.size = [str(key())], 0
    ask_witnesses()
    assert signers_of(cosigned.published().note, key(), witness.key) == {str(key()), witness.key}


def test_checkpoint_that_somebody_put_in_the_table_gets_no_signature(witness):
    relay.seal()
    planted = Checkpoint.signed(Signer.generate(key().name), tree.size(), bytes(32))
    tamper(
        "INSERT INTO ledger_checkpoints (size, note, created_at) VALUES (%s, %s, now())", [planted.size, planted.note]
    )
    ask_witnesses()
    assert (witness.statuses, signers_of(cosigned.latest().note, key())) == ([], set())


def test_witness_is_added_and_removed_over_rest_and_in_the_admin(witness, api, admin_as):
    operator, page, fields = api("operator"), admin_as("operator"), {"url": f"{witness.url}/", "key": witness.key}
    assert refusal(operator.post("witnesses/", fields))[:2] == (409, "invalid_transition")
    ask_witnesses()
    (listed,) = operator.get("witnesses/").json()["results"]
    assert (listed["status"], listed["size"], listed["log_key"]) == ("cosigning", tree.size(), str(key()))
    assert operator.delete(f"witnesses/{witness.id}/").json()["status"] == "removed"
    assert (operator.get("witnesses/").json()["results"], Cosignature.objects.count()) == ([], 0)
    assert operator.post("witnesses/", fields).json()["status"] == "waiting"
    assert page.post(f"/admin/witnesses/{witness.id}/remove/").url == "/admin/witnesses/"
    assert page.post("/admin/witnesses/add/", fields).url == "/admin/witnesses/"
    ask_witnesses()
    assert (contact(witness).status, drift()) == ("cosigning", [])


def test_bad_witness_is_refused_by_its_field(witness, api, settings):
    operator, good = api("operator"), {"url": witness.url, "key": witness.key}
    urls = ("ftp://127.0.0.1/", witness.url.replace("//", "//a:b@"), f"{witness.url}?token=1")
    keys = ("nonsense", str(key()), f"x{witness.key}", witness.key[:-4])
    for field, value in [*(("url", url) for url in urls), *(("key", text) for text in keys)]:
        assert refusal(operator.post("witnesses/", good | {field: value})) == (400, "invalid", field)
    settings.MODLEDGER_WEBHOOK_NETWORKS = []
    assert refusal(operator.post("witnesses/", good))[2] == "url"
    ask_witnesses()
    assert (witness.statuses, "private or loopback" in contact(witness).error) == ([], True)


def test_recorded_cosignatures_of_a_real_witness_verify():
    recorded = json.loads(shared_data("witness/add-checkpoint-exchanges.json").read_text())
    witness, (first, _, grown, _) = WitnessKey.parse(recorded["witness_vkey"]), recorded["exchanges"]
    notes = [Checkpoint.parse(each["request"].partition("\n\n")[2] + grown["response"]) for each in (first, grown)]
    assert [bool(cosignatures.cosigned_at(note, witness)) for note in notes] == [False, True]
