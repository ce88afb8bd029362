"""Data keys: one for each member and aggregate. A vault holds some for one transaction, batch or request."""

import hmac
import os
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ledger import db
from ledger.db import units
from ledger.errors import Damaged
from ledger.keys import keyring
from ledger.store.heads import Head

SQL = db.queries(__file__, "vault", key="key_id, master_id, wrapped, erased_at")
KEY_ID_LENGTH = 16
AGGREGATES_OWN = ""


def key_id_of(ciphertext: str) -> str:
    return ciphertext[:KEY_ID_LENGTH]


class Vault:
    def __init__(self, master_id: str | None = None) -> None:
        """`master_id` is the current master key's, if the caller has read it from the database."""
        self.erased_at: dict[str, datetime] = {}
        self.used: set[str] = set()
        self._keys: dict[str, bytes] = {}
        # By main stream and owner: the id of the key that new data goes under.
        self.live: dict[tuple[bytes, str], str] = {}
        self._unsaved: list[db.Row] = []
        self.master_id = master_id

    @cached_property
    def masters(self) -> dict[str, keyring.MasterKey]:
        """Read once, and only if needed. The current one is first."""
        return keyring.master_keys()

    def load(self, key_ids: Iterable[str]) -> None:
        """Fetch keys for reading, in one query."""
        wanted = [key_id for key_id in set(key_ids) if key_id not in self._keys and key_id not in self.erased_at]
        if len(wanted) == 1:
            self._keep(db.rows(SQL["one"], wanted, hot=True))
        elif wanted:
            self._keep(db.rows(SQL["by_id"], [wanted]))

    def keep_live(self, rows: list[db.Row]) -> None:
        """Take the keys that new data goes under: main stream, owner, key id, master id and wrapped key."""
        self._keep([(*row[2:], None) for row in rows])
        self.live.update(((stream, owner), key_id) for stream, owner, key_id, *_ in rows)

    def encrypt(self, head: Head, owner: str, field: str, plain: bytes) -> str:
        """Ciphertext as "KEY_ID.BASE64". Call `keep_live` before, and store the new keys after."""
        key_id = self.live.get((head.main_stream, owner)) or self._create(head, owner)
        self.used.add(key_id)
        nonce = os.urandom(12)
        sealed = nonce + AESGCM(self._keys[key_id]).encrypt(nonce, plain, field.encode())
        return f"{key_id}.{b2a_base64(sealed, newline=False).decode()}"

    def decrypt(self, ciphertext: str, field: str) -> bytes | None:
        """The plain bytes, or None if they are erased."""
        key = self.key(key_id_of(ciphertext))
        if key is None:
            return None
        try:
            sealed = a2b_base64(ciphertext[KEY_ID_LENGTH + 1 :])
            return AESGCM(key).decrypt(sealed[:12], sealed[12:], field.encode())
        except (InvalidTag, ValueError):
            raise Damaged(f"A stored {field} does not decrypt. Run `modledger verify`.") from None

    def key(self, key_id: str) -> bytes | None:
        """A data key, or None if it is erased."""
        if key_id not in self._keys:
            self.load([key_id])
            if key_id in self.erased_at:
                return None
            if key_id not in self._keys:
                raise Damaged(f"The data key {key_id} is missing, and was not erased. Run `modledger verify`.")
        return self._keys[key_id]

    def fingerprint(self, key_ids: list[str], data: bytes) -> bytes | None:
        """A digest that nobody can test a guess against once any of the keys is erased; None from then on."""
        self.load(key_ids)
        keys = [key for key in map(self.key, key_ids) if key]
        return hmac.digest(b"fingerprint" + b"".join(keys), data, "sha256") if len(keys) == len(key_ids) > 0 else None

    def save(self) -> None:
        if self._unsaved:
            db.copy(SQL["copy"], ["text", "bytea", "text", "text", "text", "text", "bytea"], self._unsaved)
            self._unsaved = []

    def inserts(self) -> list[db.Statement]:
        """As `save`, in steps for the recorder's one statement."""
        return [(SQL["insert"], row) for row in self._unsaved]

    def _keep(self, rows: list[db.Row]) -> None:
        for key_id, master_id, wrapped, erased_at in rows:
            if wrapped is not None:
                self._keys[key_id] = self._master(master_id).unwrap(wrapped, key_id)
            elif erased_at:
                self.erased_at[key_id] = erased_at

    def _master(self, master_id: str) -> keyring.MasterKey:
        return self.masters.get(master_id) or keyring.master_key(master_id)

    def _create(self, head: Head, owner: str) -> str:
        # The database says which master key is current, so a wrong one can never wrap anything.
        self.master_id = self.master_id or db.rows(SQL["master_id"])[0][0]
        master = self._master(self.master_id)
        random = os.urandom(KEY_ID_LENGTH // 2 + 32)
        key_id, key = random[:-32].hex(), random[-32:]
        self._keys[key_id] = key
        self.live[head.main_stream, owner] = key_id
        self._unsaved.append(
            (
                key_id,
                head.main_stream,
                head.aggregate_type,
                head.aggregate_id,
                owner,
                master.id,
                master.wrap(key, key_id),
            )
        )
        return key_id


def encrypt_secret(head: Head, owner: str, field: str, plain: bytes) -> str:
    """For a secret that is kept beside an aggregate, and goes when the owner's key there does."""
    vault = Vault()
    vault.keep_live(db.rows(SQL["live"], [head.stream, owner]))
    ciphertext = vault.encrypt(head, owner, field, plain)
    vault.save()
    # A request's idempotency key remembers the secret by a digest under this key.
    for unit in units.enclosing():
        unit.key_ids |= vault.used
    return ciphertext
