"""The setting's secrets, which are kept under a data key of its own."""

import hmac
import secrets

from ledger import entities
from ledger.errors import Damaged
from ledger.keys.vault import AGGREGATES_OWN, Vault, encrypt_secret
from moderation.transparency.models import Database, Link


def sending() -> Database | None:
    """The setting, unless there is none or it is stopped."""
    database = entities.find(Database, Database.ID)
    return database if database and database.sending_since else None


def store(token: str, trouble: str) -> None:
    changes = {"encrypted_token": _encrypt("token", token), "trouble": trouble}
    if not Link.objects.update(**changes):
        Link.objects.create(encrypted_salt=_encrypt("salt", secrets.token_hex(32)), **changes)


def token_and_salt() -> tuple[str, bytes]:
    link, vault = Link.objects.get(), Vault()
    token, salt = vault.decrypt(link.encrypted_token, "token"), vault.decrypt(link.encrypted_salt, "salt")
    if token is None or salt is None:
        raise Damaged("The key of the Transparency Database's token was destroyed.")
    return token.decode(), salt


def puid_of(decision_id: str, salt: bytes) -> str:
    """It is published, so it is keyed: even somebody who knows a decision's id cannot find its statement."""
    return hmac.new(salt, decision_id.encode(), "sha256").hexdigest()[:32]


def _encrypt(field: str, text: str) -> str:
    return encrypt_secret(entities.head(Database.aggregate_type, Database.ID), AGGREGATES_OWN, field, text.encode())
