"""An event as a structured CloudEvent, signed to the Standard Webhooks spec."""

import hmac
import time
from base64 import b64encode
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import ClassVar
from urllib.parse import quote

from ledger import canonical, reading
from ledger.delivery.opening import Opener
from ledger.delivery.webhooks import credentials
from ledger.delivery.webhooks.addresses import Url
from ledger.delivery.webhooks.connection import Connection, Message, Waiting
from ledger.envelope import StoredEvent
from ledger.keys import keyring
from ledger.keys.vault import Vault

CONTRACT = {"contract": "modledger.domain_event", "contract_version": 1}


class Webhook:
    transactional: ClassVar[bool] = False
    batch = False

    def __init__(self, encrypted_url: str, encrypted_secret: str, waiting: Waiting = nullcontext) -> None:
        self._encrypted_url, self._encrypted_secret, self._waiting = encrypted_url, encrypted_secret, waiting
        self._connection: Connection | None = None
        self._opener = Opener([])

    def expect(self, page: Sequence[StoredEvent]) -> None:
        self._opener = Opener(page)

    def send(self, stored: Sequence[StoredEvent]) -> None:
        connection = self._connection or self._open()
        for each in stored:
            connection.post(partial(self._message, each))

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _message(self, event: StoredEvent) -> Message:
        body = cloud_event(self._opener.open(event), self._source)
        return signed_headers(self._key, event.event_id, body), body

    def _open(self) -> Connection:
        vault = Vault()
        self._key = credentials.signing_key(credentials.decrypt(vault, "secret", self._encrypted_secret))
        self._source = quote(keyring.signer().verifier.name)
        self._connection = Connection(Url.parse(credentials.decrypt(vault, "url", self._encrypted_url)), self._waiting)
        return self._connection


def cloud_event(event: reading.Event, source: str) -> bytes:
    stored = event.stored
    return canonical.encode(
        {
            "specversion": "1.0",
            "id": stored.event_id,
            "source": source,
            "type": stored.event_type,
            "subject": stored.aggregate_id,
            "time": stored.occurred_at,
            "partitionkey": f"{stored.aggregate_type}:{stored.aggregate_id}",
            "datacontenttype": "application/json",
            "data": event.document() | CONTRACT,
        }
    )


def signed_headers(key: bytes, message_id: str, body: bytes) -> dict[str, str]:
    timestamp = str(int(time.time()))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "Content-Type": "application/cloudevents+json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
