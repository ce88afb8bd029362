import json
from base64 import b64decode

import pytest

from ledger.formats import merkle, signed_notes
from ledger.formats.checkpoint import Checkpoint
from tests.support.accounts import refusal
from tests.support.database import tamper
from tests.support.privacy import OFFICER, erased, hold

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
