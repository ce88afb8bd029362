"""An event as a structured CloudEvent, signed to the Standard Webhooks spec."""

import hmac
import time
from base64 import b64encode
from collections.abc import Sequence
from functools import partial
from http import HTTPStatus
from typing import ClassVar

from ledger.delivery import credentials
from ledger.delivery.http.addresses import Url
from ledger.delivery.http.client import BeforeWait, Connection, Message
from ledger.delivery.messages import CONTENT_TYPE, Messages
from ledger.delivery.models import Subscriber
from ledger.delivery.retries import Refused
from ledger.formats.envelope import StoredEvent
from ledger.keys.vault import Vault


class Webhook:
    transactional: ClassVar[bool] = False
    pipelined: ClassVar[bool] = False
    batch = False

    def __init__(self, subscriber_id: str, before_wait: BeforeWait = lambda: None) -> None:
        self._subscriber_id, self._before_wait = subscriber_id, before_wait
        self._connection: Connection | None = None
        self._page: Sequence[StoredEvent] = ()

    def expect(self, page: Sequence[StoredEvent]) -> None:
        self._page = page

    def send(self, stored: Sequence[StoredEvent]) -> None:
        connection = self._connection or self._open()
        for each in stored:
            reply = connection.post(partial(self._message, each))
            if not 200 <= reply.status < 300:
                note = " Redirects are not followed." if 300 <= reply.status < 400 else ""
                is_gone = reply.status == HTTPStatus.GONE
                raise Refused(f"It answered {reply.status}.{note}", retry_after=reply.retry_after, is_gone=is_gone)

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _message(self, event: StoredEvent) -> Message:
        (body,) = self._messages.of([event], self._page)
        return signed_headers(self._keys, event.event_id, body), body

    def _open(self) -> Connection:
        vault, webhook = Vault(), Subscriber.objects.get(id=self._subscriber_id)
        secrets = [webhook.encrypted_secret, *credentials.still_signing(webhook.retired_secrets)]
        self._keys = [credentials.signing_key(credentials.decrypt(vault, "secret", secret)) for secret in secrets]
        self._messages = Messages(personal=webhook.personal)
        self._connection = Connection(
            Url.parse(credentials.decrypt(vault, "url", webhook.encrypted_url)), self._before_wait
        )
        return self._connection


def signed_headers(keys: Sequence[bytes], message_id: str, body: bytes) -> dict[str, str]:
    timestamp = str(int(time.time()))
    signed = f"{message_id}.{timestamp}.".encode() + body
    return {
        "Content-Type": CONTENT_TYPE,
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": b" ".join(
            [b"v1," + b64encode(hmac.digest(key, signed, "sha256")) for key in keys]
        ).decode(),
    }
