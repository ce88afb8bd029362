import codecs
import json
import re
import runpy
from base64 import b64decode
from html import unescape
from zipfile import ZipFile

import pytest
from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.test import Client

from ledger import reading
from ledger.errors import Invalid
from ledger.formats import member_proof
from ledger.formats.cosignatures import WitnessKey
from ledger.formats.envelope import envelope_bytes
from ledger.formats.member_proof import MemberProof
from ledger.keys.vault import Vault
from ledger.log import backlog, cosigned, relay, tree
from ledger.models import DataKey
from ledger.operations.keys import rotation
from ledger.proofs.commitments import Statement
from ledger.recorder import record
from moderation.member_pages import proofs
from moderation.queries import statements
from moderation.services import rules
from privacy.exports import export_files
from tests.support import privacy
from tests.support.accounts import refusal
from tests.support.background import in_thread
from tests.support.bundles import key
from tests.support.database import count_events, tamper
from tests.support.delivery import deliver
from tests.support.docs import write_examples
from tests.support.facts import order
from tests.support.members import page_url, profile, words
from tests.support.operations import command, sealed_events
from tests.support.processes import run
from tests.support.receiver import LOOPBACK
from tests.support.witnesses import StandIn, ask_witnesses

REASON = "You offered “cheap” bikes,\ntwice: €5 \\ each 🚲"
COMMITTED = "ledger.words_committed"


@pytest.fixture
def witness(settings, monkeypatch):
    settings.MODLEDGER_WEBHOOK_NETWORKS = [LOOPBACK]
    monkeypatch.setattr(cosigned, "_pause", lambda: in_thread(ask_witnesses).result())
    with StandIn() as running:
        ask_witnesses()
        yield running


def downloaded(url):
    """Follows the page's link. Gives the page's words and the file."""
    page = Client().get(url)
    response = Client().get(unescape(re.search(r'href="(/decision/proof/[^"]+)"', page.text)[1]))
    assert response.status_code == 200
    return words(page), response.content


def holds(raw, *witnesses):
    try:
        MemberProof.parse(raw).check([key()], [WitnessKey.parse(each.key) for each in witnesses])
    except Invalid:
        return False
    return True


def test_proof_checks_offline_and_fails_with_a_changed_word(desk, witness, tmp_path):
    _, raw = downloaded(page_url(desk, desk.act(reason=REASON)))
    (tmp_path / "proof").write_bytes(codecs.BOM_UTF8 + raw.replace(b"\n", b"\r\n"))
    arguments = ("verify", "--proof", tmp_path / "proof", "--key", key(), "--witness", witness.key)
    done = run(*arguments, MODLEDGER_HOME=str(tmp_path / "home"))
    assert (done.returncode, done.stderr, (tmp_path / "home").exists()) == (0, "", False)
    assert "The facts: You offered “cheap” bikes," in done.stdout
    assert f"{witness.name} cosigned" in done.stdout

    with StandIn("absent") as other, pytest.raises(CommandError, match="no valid cosignature by absent"):
        command(*arguments, "--witness", other.key)
    for changed, message in [
        (raw.replace(b"twice", b"once"), "not the words"),
        (raw.replace(b'"The facts"', b'"The facts": "None", "The facts"'), "twice in one object"),
        (raw.replace(b'"salt"', b'"verdict": "innocent", "salt"'), "unknown field"),
        (raw[:200], "not a member's proof"),
    ]:
        (tmp_path / "proof").write_bytes(changed)
        with pytest.raises(CommandError, match=message):
            command(*arguments)
    (tmp_path / "proof").write_bytes(raw)
    rotation.rotate_signing_key()
    with pytest.raises(CommandError, match="not signed by the key"):
        command("verify", "--proof", tmp_path / "proof", "--key", key())


def test_each_changed_byte_fails_and_the_verifier_in_the_docs_agrees(desk, witness, tmp_path):
    _, raw = downloaded(page_url(desk, desk.act(reason=REASON)))
    changed = (raw[:at] + bytes([byte ^ 1]) + raw[at + 1 :] for at, byte in enumerate(raw))
    # Base64's spare bits change no value.
    assert {MemberProof.parse(each).encode() for each in (raw, *changed) if holds(each, witness)} == {raw}
    write_examples("reference/format.md", tmp_path)
    proved_words = runpy.run_path(str(tmp_path / "verifier.py"))["proved_words"]
    assert proved_words(json.loads(raw), str(key()))["The facts"] == REASON
    with pytest.raises(ValueError, match="Other words"):
        proved_words(json.loads(raw.replace(b"twice", b"once")), str(key()))


def test_words_are_fixed_after_the_decision_and_are_those_of_the_page_in_each_language(desk):
    rules.save(id="ads", title="No adverts", text="Sell nothing.")
    decisions = [desk.act(rule="ads", reason=REASON), desk.act("warn", "u1", "user"), desk.suspend(rule="ads")]
    desk.act("restore")
    deliver()
    rules.save(id="ads", title="Reworded", text="Sell anything.")
    assert count_events(COMMITTED) == 3
    for decision in decisions:
        for language in ("en", "de", "fr"):
            page, raw = downloaded(f"{page_url(desk, decision)}&lang={language}")
            proved = [" ".join(text.split()) for text in json.loads(raw)["words"].values()]
            assert holds(raw)
            assert [text for text in proved if text not in page and not text.endswith(" UTC")] in ([], ["u1"])
            assert len(proved) >= 7
    deliver()
    assert count_events(COMMITTED) == 3


@pytest.mark.parametrize("at_first_download", [False, True])
def test_proof_names_no_other_event_person_or_key(desk, at_first_download):
    report = desk.report(reporter="the-reporter")
    decision = desk.act(reason=REASON)
    if not at_first_download:
        deliver()
    url = page_url(desk, decision)
    _, raw = downloaded(url)
    others = [event for event in sealed_events() if event.event_type != COMMITTED]
    names = ("event_id", "actor_id", "recorded_by", "correlation_id", "causation_id")
    secret = {getattr(event, name) for event in others for name in names} - {None, "u1", "u2", "u3"}
    secret |= {report["id"], report["case_id"], "the-reporter", url.rpartition(".")[2]}
    key_ids = list(DataKey.objects.values_list("key_id", flat=True))
    assert [each for each in (*secret, *key_ids) if each.encode() in raw] == []
    assert b64decode(json.loads(raw)["salt"]) not in map(Vault().key, key_ids)


def test_erasure_ends_new_proofs_and_the_salt_but_not_the_members_copy(desk):
    taken = desk.act(reason=REASON)
    url, decision = page_url(desk, taken), statements.find(taken["id"])
    _, raw = downloaded(url)
    salt = json.loads(raw)["salt"]
    assert not [event for event in reading.opened(sealed_events()) if salt in str(event.payload)]
    privacy.erased()
    # Not even somebody who knows the words can make the salt again.
    source = next(reading.history(decision.aggregate_type, decision.id)).stored
    assert Statement.about(source, json.loads(raw)["words"]) is proofs.of(decision) is None
    assert (Client().get(url.replace("/?", "/proof/?")).status_code, holds(raw)) == (404, True)


def test_changed_state_row_gets_no_proof(desk):
    url = page_url(desk, desk.act(reason=REASON))
    tamper("UPDATE moderation_action SET reason = 'Made up'")
    page, raw = downloaded(url)
    assert ("Made up" in page, json.loads(raw)["words"]["The facts"]) == (True, REASON)


def test_platforms_own_event_cannot_pass_for_a_commitment(desk):
    proof = MemberProof.parse(downloaded(page_url(desk, desk.act()))[1])
    proof.words["The facts"] = "Made up"
    record(order(payload={"digests": [member_proof.digest(proof.salt, proof.words)]}))
    event = sealed_events()[-1]
    proof.payload, proof.envelope = event.payload.decode(), envelope_bytes(event).decode()
    proof.position, proof.hashes = event.position, tree.inclusion_proof(event.position, tree.size())
    proof.checkpoint = tree.latest_checkpoint().note
    with pytest.raises(Invalid, match="not the words"):
        proof.check([key()])


def test_export_has_a_proof_of_each_decision_in_the_members_language(desk, witness):
    record(profile(language="de"))
    mine = [desk.act(reason=REASON), desk.suspend()]
    desk.act(target="p2")
    with default_storage.open(export_files.key_of(privacy.exported())) as file, ZipFile(file) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    paths = [f"proofs/proof-{decision['id']}.json" for decision in mine]
    assert sorted(name for name in files if name.startswith("proofs/")) == paths
    assert all(holds(files[path], witness) and f'href="{path}"'.encode() in files["index.html"] for path in paths)
    assert json.loads(files[paths[0]])["words"] == json.loads(downloaded(page_url(desk, mine[0]))[1])["words"]


def test_stopped_relay_keeps_back_the_proof_but_not_the_export(desk, monkeypatch):
    url = page_url(desk, desk.act())
    monkeypatch.setattr(backlog, "WAIT_SECONDS", -1)
    response = Client().get(url.replace("/?", "/proof/?"))
    assert (response.status_code, "not ready yet" in response.text) == (503, True)
    monkeypatch.setattr(relay, "seal", lambda: 0)
    assert "not ready yet" in str(privacy.contents(privacy.exported())["index.html"])
    assert count_events(COMMITTED) == 1


def test_certificate_offers_a_proof_that_names_no_staff(desk, witness, api, admin_as):
    pending = privacy.requested("post", "p2")
    assert refusal(api("platform").get(f"privacy/deletions/{pending.id}/proof/"))[0] == 409
    deletion = privacy.erased()
    deliver()
    assert count_events(COMMITTED) == 1
    officer, page = admin_as("privacy_officer"), f"/admin/privacy/certificates/{deletion.id}/"
    assert 'href="?proof"' in officer.get(page).text
    for response in (officer.get(f"{page}?proof"), api("platform").get(f"privacy/deletions/{deletion.id}/proof/")):
        assert holds(response.content, witness)
        assert not holds(response.content.replace(b"has erased", b"has kept"))
        assert privacy.OFFICER not in response.text
    assert response.json()["words"]["Certificate of erasure"].partition(". ")[0] in words(officer.get(page)).replace(
        " .", "."
    )
    assert count_events(COMMITTED) == 1
