"""Receipts: the ledger's signed word that it holds an event."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec
from django.db import transaction

from ledger.errors import InvalidTransition
from ledger.formats.signed_notes import Verifier
from ledger.keys import keyring


class Receipt(msgspec.Struct, dict=True):
    event_id: str
    aggregate_version: int
    audit_hash: str
    created_at: datetime

    @property
    def repeated(self) -> bool:
        """Whether an earlier request with the same idempotency key recorded the event."""
        return "repeated" in self.__dict__

    def as_repeat(self) -> "Receipt":
        repeat = Receipt(*msgspec.structs.astuple(self))
        repeat.__dict__["repeated"] = True
        return repeat

    @property
    def signature(self) -> str:
        """The key's name and its signature. There is none until the event is committed."""
        if "signature" not in self.__dict__:
            sign([self])
        return self.__dict__["signature"]

    def signed_text(self) -> str:
        created_at = msgspec.to_builtins(self.created_at)
        return f"modledger receipt v1\n{self.event_id}\n{self.aggregate_version}\n{self.audit_hash}\n{created_at}\n"

    def document(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self) | {"signature": self.signature}


class Commit:
    """Whether the transaction that wrote some receipts has committed."""

    __slots__ = ("done",)

    def __init__(self) -> None:
        self.done = False

    def __call__(self) -> None:
        self.done = True


def sign(receipts: Iterable[Receipt]) -> None:
    signer = keyring.signer()
    for receipt in receipts:
        commit = receipt.__dict__.get("commit")
        if commit is not None and not commit.done:
            raise InvalidTransition("A receipt is signed only after its transaction commits.")
        receipt.__dict__["signature"] = signer.signature(receipt.signed_text())


def await_commit(receipts: Iterable[Receipt]) -> None:
    """Withhold signatures until the caller's transaction commits."""
    commit = Commit()
    transaction.on_commit(commit)
    for receipt in receipts:
        receipt.__dict__["commit"] = commit


def is_genuine(document: dict[str, Any], verifiers: Iterable[Verifier]) -> bool:
    """Whether a receipt, as REST gave it, was signed by one of the keys."""
    text = msgspec.convert(document, Receipt).signed_text()
    return any(verifier.accepts(text, document["signature"]) for verifier in verifiers)
