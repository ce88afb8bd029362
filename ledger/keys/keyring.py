"""The keys that live outside the database: in `keys/` in the data folder, or in the environment.

Each is read from the variable `MODLEDGER_<NAME>`, else from the file that `MODLEDGER_<NAME>_FILE` names,
else from its file in the data folder.
"""

import os
import secrets
from base64 import b64decode, b64encode
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ledger.errors import Damaged, Invalid, Misconfigured
from ledger.formats.signed_notes import Signer, Verifier
from ledger.runtime import conf, durable
from ledger.runtime.conf import options


class Secret(NamedTuple):
    variable: str
    file_name: str
    label: str

    @property
    def path(self) -> Path:
        return Path(self._path())

    def exists(self) -> bool:
        return bool(os.environ.get(self.variable)) or self.path.exists()

    def is_from_environment(self) -> bool:
        """Whether a variable supplies it. If so, somebody else manages it, and no command changes it."""
        return bool(os.environ.get(self.variable) or os.environ.get(f"{self.variable}_FILE"))

    def read(self) -> str:
        if text := os.environ.get(self.variable):
            return text
        path = self._path()
        try:
            status = os.stat(path)  # noqa: PTH116 - on every write, where building a Path is slow
            return _read_file(path, status.st_ino, status.st_mtime_ns)
        except (OSError, UnicodeDecodeError):
            raise Misconfigured(
                f"The {self.label} is missing or unreadable: put it back at {path}, or set {self.variable}."
            ) from None

    def write(self, text: str) -> None:
        conf.private_folder("keys")
        durable.write(self.path, text + "\n")

    def _path(self) -> str:
        return os.environ.get(f"{self.variable}_FILE") or f"{options.home}/keys/{self.file_name}"


# One key a line. The first wraps new data keys; the others only unwrap.
MASTER = Secret("MODLEDGER_MASTER_KEY", "master.key", "master key")
SIGNING = Secret("MODLEDGER_SIGNING_KEY", "signing.key", "signing key")
# The public halves of earlier signing keys, one a line.
RETIRED = Secret("MODLEDGER_RETIRED_KEYS", "retired-verifiers.txt", "list of retired verifier keys")
WEB = Secret("MODLEDGER_SECRET_KEY", "web.key", "web secret key")


class MasterKey:
    def __init__(self, key: bytes) -> None:
        self.id = sha256(b"modledger master key\n" + key).hexdigest()[:8]
        self._cipher = AESGCM(key)

    def wrap(self, secret: bytes, label: str) -> bytes:
        nonce = os.urandom(12)
        return nonce + self._cipher.encrypt(nonce, secret, label.encode())

    def unwrap(self, wrapped: bytes, label: str) -> bytes:
        try:
            return self._cipher.decrypt(wrapped[:12], wrapped[12:], label.encode())
        except (InvalidTag, ValueError):
            raise Damaged(f"The stored key {label} does not decrypt. Run `modledger verify`.") from None


def master_keys() -> dict[str, MasterKey]:
    """By id, the current one first."""
    return parse_master_keys(MASTER.read())


def current_master_key() -> MasterKey:
    return next(iter(master_keys().values()))


def master_key(master_id: str) -> MasterKey:
    try:
        return master_keys()[master_id]
    except KeyError:
        raise Misconfigured(
            f"This is the wrong master key: the database needs the one with id {master_id}. "
            f"Put it at {MASTER.path}, or set {MASTER.variable}."
        ) from None


def signer() -> Signer:
    return _parse_signer(SIGNING.read())


def verifiers() -> list[Verifier]:
    """Every key that has signed for this installation, the current one first."""
    # A rotation retires a key before it replaces it, so reading in this order misses none.
    current = signer().verifier
    retired = RETIRED.read().split() if RETIRED.exists() else []
    return list(dict.fromkeys([current, *map(Verifier.parse, retired)]))


def web_secret() -> str:
    return WEB.read().strip()


def new_master_key() -> str:
    return b64encode(AESGCM.generate_key(256)).decode()


def new_signer() -> Signer:
    """A key for a new log. Its name is the log's origin."""
    return Signer.generate(f"modledger/{secrets.token_hex(8)}")


@lru_cache(maxsize=8)
def _read_file(path: str, inode: int, modified: int) -> str:
    return Path(path).read_text(encoding="utf-8-sig")


@lru_cache(maxsize=2)
def parse_master_keys(text: str) -> dict[str, MasterKey]:
    try:
        keys = [b64decode(line, validate=True) for line in text.split()]
    except ValueError:
        keys = []
    if not keys or any(len(key) != 32 for key in keys):
        raise Misconfigured("The master key is not valid: it should be 32 bytes in base64.")
    return {key.id: key for key in map(MasterKey, keys)}


@lru_cache(maxsize=2)
def _parse_signer(text: str) -> Signer:
    try:
        return Signer.parse(text)
    except Invalid as error:
        raise Misconfigured(str(error)) from None
