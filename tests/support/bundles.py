"""Bundles in memory, and ones that a dishonest holder of the signing key could make."""

import io
from hashlib import sha256

from ledger.bundles import exporting, importing, lines, scratch
from ledger.bundles.checking import Check
from ledger.keys import keyring
from ledger.log import relay


def exported(**options):
    return b"".join(exporting.bundle(exporting.begin(**options)))


def key():
    return keyring.signer().verifier


def checked(bundle, trusted=None, saved=None):
    with scratch.opened() as notes:
        return Check(notes, [trusted or key()], saved).run(lines.raw_lines(io.BytesIO(bundle)))


def imported(bundle, trusted, source="old"):
    counts = importing.import_bundle(io.BytesIO(bundle), [trusted], source=source)
    relay.seal()
    return counts


def resealed(bundle, change):
    """`change` edits the list of lines in place."""
    parsed = [lines.decode(raw) for raw in io.BytesIO(bundle)][:-1]
    change(parsed)
    body = b"".join(map(lines.encode, parsed))
    digest = sha256(body).hexdigest()
    return body + lines.encode(lines.Seal(digest, keyring.signer().signature(lines.Seal.signed_text(digest))))
