"""Committing the log to some words, and making the file that proves them.

The event that the words came from will not do: its envelope names an actor, and its data key opens other fields.
So a proof shows an event of its own, which has no actor, no cause and nothing encrypted.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple, Self

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from ledger import db, reading
from ledger.formats import canonical, member_proof
from ledger.formats.envelope import StoredEvent, envelope_bytes
from ledger.formats.member_proof import MemberProof, Words
from ledger.keys import ciphertext
from ledger.keys.vault import Vault
from ledger.log import backlog, cosigned, tree
from ledger.proofs.events import COMMITMENT, WordsCommitted
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import context


class Statement(NamedTuple):
    subject_id: str
    salt: bytes
    words: Words

    @classmethod
    def about(cls, source: StoredEvent, words: Words) -> Self | None:
        """The salt comes from the source's data keys, so their erasure leaves no way to test a guess. None after it."""
        if not ciphertext.is_encrypted(source):
            return cls.impersonal(source, words)
        salt = Vault().fingerprint(sorted(ciphertext.key_ids_in(source.payload)), canonical.encode(["proof", words]))
        return cls(source.aggregate_id, salt, words) if salt else None

    @classmethod
    def impersonal(cls, source: StoredEvent, words: Words) -> Self:
        """For words that hold nobody's text."""
        return cls(source.aggregate_id, sha256(b"proof" + source.event_id.encode()).digest(), words)

    @property
    def digest(self) -> str:
        return member_proof.digest(self.salt, self.words)


def commit(statements: Sequence[Statement]) -> None:
    """Record those that the log does not hold yet, in one event for each subject."""
    digests: dict[str, dict[str, None]] = {}
    for statement in statements:
        if _event_with(statement) is None:
            digests.setdefault(statement.subject_id, {})[statement.digest] = None
    with context.acting(recorded_by="system:proofs", actor_id=None, correlation_id=None, causation_id=None):
        if digests:
            record(*(WorkflowEvent(subject_id, WordsCommitted(list(new))) for subject_id, new in digests.items()))


def files(statements: Sequence[Statement]) -> list[bytes]:
    """A proof of each. Words that the log lacks, such as those of a decision by an earlier release, are added now."""
    if not statements:
        return []
    if not all(map(_event_with, statements)):
        # The relay can seal only what has committed.
        with db.separate_connection():
            commit(statements)
    events = [event for event in map(_event_with, statements) if event]
    positions = [backlog.position_of(event) for event in events]
    checkpoint = cosigned.awaited(max(positions) + 1)
    return [
        MemberProof(
            format="modledger proof v1",
            words=statement.words,
            salt=statement.salt,
            payload=event.payload.decode(),
            envelope=envelope_bytes(event).decode(),
            aggregate_version=event.aggregate_version,
            previous_hash=event.previous_hash,
            position=position,
            hashes=tree.inclusion_proof(position, checkpoint.size),
            checkpoint=checkpoint.note,
        ).encode()
        for statement, event, position in zip(statements, events, positions, strict=True)
    ]


def download(statement: Statement) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, f"proof-{statement.subject_id}.json")}
    return HttpResponse(files([statement])[0], content_type="application/json", headers=headers)


def _event_with(statement: Statement) -> StoredEvent | None:
    events = reading.history(COMMITMENT, statement.subject_id)
    return next((event.stored for event in events if statement.digest in event.data.digests), None)
