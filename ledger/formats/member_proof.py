"""A member's proof: words, and the way from them to a signed checkpoint. See docs/reference/format.md."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Annotated, Literal, Self

import msgspec

from ledger.errors import Invalid
from ledger.formats import canonical, cosignatures, limits, merkle
from ledger.formats.checkpoint import Checkpoint
from ledger.formats.envelope import COLUMNS, NO_HASH, chain_hash
from ledger.formats.signed_notes import Verifier

EVENT_TYPE = "ledger.words_committed"
FILE_BYTES = 4 * limits.MIB

Count = Annotated[int, msgspec.Meta(ge=0, le=limits.LAST_POSITION)]
Hash = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
# Text by its label.
Words = dict[str, str]


def digest(salt: bytes, words: Words) -> str:
    return sha256(salt + canonical.encode(words)).hexdigest()


class MemberProof(msgspec.Struct, forbid_unknown_fields=True):
    format: Literal["modledger proof v1"]
    words: Words
    salt: Hash
    # The event that holds the words' digest. These two are its stored bytes.
    payload: str
    envelope: str
    aggregate_version: Count
    previous_hash: Hash
    position: Count
    hashes: list[Hash]
    checkpoint: str

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        """A repeated field is refused: a person might read one of the two, and a program check the other."""
        try:
            return msgspec.json.decode(msgspec.json.encode(canonical.parse(raw)), type=cls)
        except (Invalid, ValueError) as error:
            raise Invalid(f"This is not a member's proof, or it was changed. {error}") from None

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    def check(self, trusted: Sequence[Verifier], witnesses: Sequence[cosignatures.WitnessKey] = ()) -> Checkpoint:
        """Gives the checkpoint, or raises `Invalid` with the first link that does not hold."""
        checkpoint = Checkpoint.parse(self.checkpoint)
        if not checkpoint.is_signed_by(trusted):
            raise Invalid(
                "The checkpoint is not signed by the key that you gave. "
                "If the ledger's key has changed since the download, give the key of that time."
            )
        content = sha256(self.payload.encode()).digest() + NO_HASH + self.envelope.encode()
        leaf = merkle.leaf_hash(chain_hash(self.previous_hash, self.aggregate_version, content))
        if not merkle.is_included(leaf, self.position, checkpoint.size, self.hashes, checkpoint.root):
            raise Invalid("The checkpoint's log does not hold this event.")
        if digest(self.salt, self.words) not in self._digests():
            raise Invalid("These are not the words that the log holds.")
        if problem := cosignatures.missing(checkpoint, witnesses):
            raise Invalid(problem)
        return checkpoint

    def envelope_field(self, name: str) -> str:
        return canonical.decode(self.envelope)[COLUMNS.index(name)]

    def _digests(self) -> list[str]:
        # Any platform can put a list of digests in an event of its own, but not in one of this reserved type.
        try:
            return canonical.decode(self.payload)["digests"] if self.envelope_field("event_type") == EVENT_TYPE else []
        except (ValueError, LookupError, TypeError):
            return []
