"""C2SP signed notes and their Ed25519 keys (c2sp.org/signed-note)."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from ledger.errors import Invalid

ED25519 = b"\x01"
SIGNATURE_MARK = "\N{EM DASH} "
PRIVATE_MARK = "PRIVATE+KEY+"
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f]")


@dataclass(frozen=True)
class NoteKey:
    """A named public key, of the log or of a witness."""

    name: str
    # The type byte, and then the public key.
    key: bytes

    @cached_property
    def key_id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + self.key).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.key_id.hex()}+{b64encode(self.key).decode()}"

    def _bytes_of(self, signature: str) -> bytes:
        """What follows the key's id in "NAME BASE64". Raises ValueError unless it names this key."""
        name, _, encoded = signature.partition(" ")
        signed = b64decode(encoded, validate=True)
        # Spare bits in base64 would let one signature have several spellings.
        if name != self.name or signed[:4] != self.key_id or b64encode(signed).decode() != encoded:
            raise ValueError
        return signed[4:]


class Verifier(NoteKey):
    @classmethod
    def parse(cls, text: str) -> Self:
        name, key_id, key = _key_parts(text, "verifier key")
        verifier = cls(name, key)
        if verifier.key_id.hex() != key_id:
            raise Invalid("The verifier key does not match its own checksum.")
        return verifier

    def accepts(self, text: str, signature: str) -> bool:
        """Whether `signature`, as "NAME BASE64", is this key's over the text."""
        try:
            Ed25519PublicKey.from_public_bytes(self.key[1:]).verify(self._bytes_of(signature), text.encode())
        except (ValueError, InvalidSignature):
            return False
        return True


class Signer:
    def __init__(self, name: str, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.verifier = Verifier(name, ED25519 + self._key.public_key().public_bytes_raw())

    @classmethod
    def generate(cls, name: str) -> Self:
        return cls(name, Ed25519PrivateKey.generate().private_bytes_raw())

    @classmethod
    def parse(cls, text: str) -> Self:
        name, _, key = _key_parts(text.strip().removeprefix(PRIVATE_MARK), "signing key")
        return cls(name, key[1:])

    def secret_text(self) -> str:
        seed = b64encode(ED25519 + self._key.private_bytes_raw()).decode()
        return f"{PRIVATE_MARK}{self.verifier.name}+{self.verifier.key_id.hex()}+{seed}"

    def signature(self, text: str) -> str:
        return f"{self.verifier.name} {b64encode(self.verifier.key_id + self._key.sign(text.encode())).decode()}"

    def note(self, text: str) -> str:
        return f"{text}\n{SIGNATURE_MARK}{self.signature(text)}\n"


def split(note: str) -> tuple[str, list[str]]:
    """A note's text and its signatures."""
    if _CONTROL.search(note):
        raise Invalid("This is not a signed note: it holds control characters. Save it as UTF-8 text.")
    text, gap, lines = note.rpartition("\n\n")
    signatures = lines.splitlines()
    if not gap or not signatures or not all(line.startswith(SIGNATURE_MARK) for line in signatures):
        raise Invalid("This is not a signed note: it needs text, an empty line, and signature lines.")
    return text + "\n", [line.removeprefix(SIGNATURE_MARK) for line in signatures]


def is_signed_by(note: str, verifiers: Iterable[Verifier]) -> bool:
    text, signatures = split(note)
    return any(verifier.accepts(text, signature) for verifier in verifiers for signature in signatures)


def _key_parts(text: str, what: str) -> tuple[str, str, bytes]:
    try:
        name, key_id, encoded = text.strip().split("+", 2)
        key = b64decode(encoded, validate=True)
        if len(key) != 33 or key[:1] != ED25519 or not name.isprintable():
            raise ValueError
    except ValueError:
        raise Invalid(f"This is not an Ed25519 {what}: it should read NAME+ID+KEY.") from None
    return name, key_id, key
