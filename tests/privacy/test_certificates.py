import json
from base64 import b64decode
from types import SimpleNamespace

import pytest

from ledger.formats import merkle, signed_notes
from ledger.formats.checkpoint import Checkpoint
from privacy import events
from privacy.deletions import erasure_jobs
from privacy.scope import coverage
from tests.support.accounts import refusal
from tests.support.database import tamper
from tests.support.privacy import OFFICER, erased, hold, requested

pytestmark = pytest.mark.usefixtures("community")


def test_certificate_checks_out_with_the_public_key_alone(api):
    deletion, platform = erased(), api("platform")
    tamper("UPDATE privacy_deletion SET resource_id = 'u2'")
    certificate = platform.get(f"privacy/deletions/{deletion.id}/certificate/").json()
    key = signed_notes.Verifier.parse(platform.get("log/key/").text)

    assert signed_notes.is_signed_by(certificate["note"], [key])
    assert not signed_notes.is_signed_by(certificate["note"].replace('"u1"', '"u2"'), [key])
    statement = json.loads(certificate["note"].splitlines()[1])
    assert statement.items() <= certificate.items()
    assert (statement["resource_id"], statement["approved_by"]) == ("u1", OFFICER)
    assert platform.get(f"events/{statement['event_id']}/").json()["event_type"] == "privacy.erasure_completed"

    checkpoint = Checkpoint.parse(certificate["proof"]["checkpoint"])
    leaf, hashes = merkle.leaf_hash(bytes.fromhex(statement["audit_hash"])), certificate["proof"]["hashes"]
    assert checkpoint.is_signed_by([key])
    assert merkle.is_included(leaf, statement["position"], checkpoint.size, [*map(b64decode, hashes)], checkpoint.root)


def test_held_request_has_no_certificate(api):
    hold("post", "p1")
    assert refusal(api("owner").get(f"privacy/deletions/{erased().id}/certificate/"))[:2] == (409, "invalid_transition")


def certified(api, deletion):
    certificate = api("platform").get(f"privacy/deletions/{deletion.id}/certificate/").json()
    return certificate["erased"], certificate["keys_destroyed"]


@pytest.mark.parametrize("page_keys", [1, 100])
def test_post_with_two_keys_counts_as_one_post(api, monkeypatch, page_keys):
    monkeypatch.setattr(coverage, "PAGE_KEYS", page_keys)
    preview = api("privacy_officer").get(f"privacy/deletions/{requested('post', 'p1').id}/preview/").json()
    assert preview["erased"] == {"post": 1}
    assert certified(api, erased("post", "p1")) == ({"post": 1}, {"post": 2})


def test_editors_erasure_does_not_claim_the_post_that_they_edited(api):
    counted, keys = certified(api, erased("user", "u2"))
    assert (counted["post"], counted["post/traces"], keys["post"]) == (2, 1, 3)


def test_certificate_counts_only_what_its_own_request_erased(api):
    erased("post", "p3")
    assert certified(api, erased())[0] == {"user": 1, "thread": 1, "post": 1, "order": 1}
    assert certified(api, erased()) == ({}, {})


def test_erasure_that_the_first_release_completed_is_counted_in_posts_too(api, monkeypatch):
    completed = events.ErasureCompleted
    with monkeypatch.context() as patch:
        patch.setattr(erasure_jobs, "events", SimpleNamespace(**vars(events)))
        erasure_jobs.events.ErasureCompleted = lambda *fields: completed(*fields[:4])
        deletion = erased("post", "p1")
    assert certified(api, deletion) == ({"post": 1}, {"post": 2})


def test_certificates_file_name_says_whose_it_is(api):
    answer = api("platform").get(f"privacy/deletions/{erased().id}/certificate/")
    assert answer["Content-Disposition"] == 'attachment; filename="erasure-certificate-user-u1.json"'
