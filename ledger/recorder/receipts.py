"""Receipts: the ledger's signed word that it holds an event."""

from collections.abc import Callable, Iterable
from datetime import datetime
from types import SimpleNamespace
from typing import Any

import msgspec
from django.db import transaction

from ledger import db
from ledger.errors import InvalidTransition
from ledger.formats.envelope import StoredEvent
from ledger.formats.signed_notes import Verifier
from ledger.keys import keyring
from ledger.store import event_store


class Receipt(msgspec.Struct, dict=True):
    event_id: str
    aggregate_version: int
    audit_hash: str
    created_at: datetime

    @classmethod
    def of(cls, event: StoredEvent) -> "Receipt":
        return cls(event.event_id, event.aggregate_version, event.audit_hash.hex(), event.created_at)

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
            if (is_committed := self.__dict__.get("is_committed")) and not is_committed(self):
                raise InvalidTransition("A receipt is signed only after its transaction commits.")
            self.__dict__["signature"] = keyring.signer().signature(self.signed_text())
        return self.__dict__["signature"]

    def signed_text(self) -> str:
        created_at = msgspec.to_builtins(self.created_at)
        return f"modledger receipt v1\n{self.event_id}\n{self.aggregate_version}\n{self.audit_hash}\n{created_at}\n"

    def document(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self) | {"signature": self.signature}


def await_commit(receipts: Iterable[Receipt]) -> None:
    """Withhold signatures until the caller's transaction commits."""
    is_committed = _after_atomic_block() if db.in_transaction() else _is_visible_to_others
    for receipt in receipts:
        receipt.__dict__["is_committed"] = is_committed


def _after_atomic_block() -> Callable[[Receipt], bool]:
    commit = SimpleNamespace(done=False)
    transaction.on_commit(lambda: setattr(commit, "done", True))
    return lambda receipt: commit.done


def _is_visible_to_others(receipt: Receipt) -> bool:
    """With autocommit off, Django has no hook for a commit."""
    with db.second_connection() as other, db.using(other):
        return bool(event_store.by_id([receipt.event_id]))


def is_genuine(document: dict[str, Any], verifiers: Iterable[Verifier]) -> bool:
    """Whether a receipt, as REST gave it, was signed by one of the keys."""
    text = msgspec.convert(document, Receipt).signed_text()
    return any(verifier.accepts(text, document["signature"]) for verifier in verifiers)
