"""Witnesses' keys and their signatures on a checkpoint (c2sp.org/tlog-cosignature)."""

from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PublicKey

from ledger.errors import Invalid
from ledger.formats.checkpoint import Checkpoint
from ledger.formats.signed_notes import NoteKey

ED25519, ML_DSA_44 = b"\x04", b"\x06"
_KEY_BYTES = {ED25519: 32, ML_DSA_44: 1312}


class WitnessKey(NoteKey):
    @classmethod
    def parse(cls, text: str, field: str | None = None) -> Self:
        try:
            name, key_id, encoded = text.strip().split("+", 2)
            key = cls(name, b64decode(encoded, validate=True))
            if not (name.isprintable() and 0 < len(name.encode()) < 256) or " " in name:
                raise ValueError
        except ValueError:
            raise Invalid("This is not a witness's key: it should read NAME+ID+KEY.", field=field) from None
        if _KEY_BYTES.get(key.key[:1]) != len(key.key) - 1:
            raise Invalid("This is not a witness's key: it must be of type 0x04 or 0x06, which cosign.", field=field)
        if key.key_id.hex() != key_id:
            raise Invalid("The witness's key does not match its own checksum.", field=field)
        return key

    def signed_at(self, checkpoint: Checkpoint, signature: str) -> datetime | None:
        """When it cosigned, if `signature`, as "NAME BASE64", is this key's over the checkpoint."""
        with suppress(ValueError, OverflowError, OSError, InvalidSignature):
            signed = self._bytes_of(signature)
            self._verify(checkpoint, seconds := int.from_bytes(signed[:8]), signed[8:])
            return datetime.fromtimestamp(seconds, UTC)
        return None

    def _verify(self, checkpoint: Checkpoint, seconds: int, signature: bytes) -> None:
        if self.key[:1] == ED25519:
            message = f"cosignature/v1\ntime {seconds}\n{checkpoint.text}".encode()
            return Ed25519PublicKey.from_public_bytes(self.key[1:]).verify(signature, message)
        name, origin = (bytes([len(text)]) + text for text in (self.name.encode(), checkpoint.origin.encode()))
        subtree = bytes(8) + checkpoint.size.to_bytes(8) + checkpoint.root
        message = b"subtree/v1\n\0" + name + seconds.to_bytes(8) + origin + subtree
        return MLDSA44PublicKey.from_public_bytes(self.key[1:]).verify(signature, message)


def cosigned_at(checkpoint: Checkpoint, witness: WitnessKey) -> datetime | None:
    return next(filter(None, (witness.signed_at(checkpoint, signature) for signature in checkpoint.signatures)), None)


def missing(checkpoint: Checkpoint, witnesses: Iterable[WitnessKey]) -> str:
    """A sentence that names those of the witnesses that did not cosign. Empty if all did."""
    names = [witness.name for witness in witnesses if not cosigned_at(checkpoint, witness)]
    return f"The checkpoint has no valid cosignature by {' or '.join(names)}." if names else ""
