"""Bundles in memory, and ones that a dishonest holder of the signing key could make."""

import io
from hashlib import sha256

from ledger.keys import keyring
from ledger.log import relay
from ledger.operations.bundles import exporter, importer, lines, scratch
from ledger.operations.bundles.bundle_verifier import Check


def exported(**options):
    return b"".join(exporter.bundle(exporter.begin(**options)))


def key():
    return keyring.signer().verifier


def checked(bundle, trusted=None, saved=None):
    with scratch.opened() as notes:
        return Check(notes, [trusted or key()], saved).run(lines.raw_lines(io.BytesIO(bundle)))


def imported(bundle, trusted, source="old"):
    counts = importer.import_bundle(io.BytesIO(bundle), [trusted], source=source)
    relay.seal()
    return counts


def resealed(bundle, change):
    """`change` edits the list of lines in place."""
    parsed = [lines.decode(raw) for raw in io.BytesIO(bundle)][:-1]
    change(parsed)
    body = b"".join(map(lines.encode, parsed))
    digest = sha256(body).hexdigest()
    return body + lines.encode(lines.Seal(digest, keyring.signer().signature(lines.Seal.signed_text(digest))))
