"""Publishing to Kafka.

The client is aiokafka, whose connections the event loop opens, and so can check. librdkafka's Python binding opens
its own, to whichever addresses a broker advertises.
"""

import asyncio
import logging
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from aiokafka import AIOKafkaProducer, errors

from ledger.delivery.messages import CONTENT_TYPE, partition_key
from ledger.delivery.retries import Refused
from ledger.delivery.streams import session
from ledger.delivery.streams.brokers import Broker
from ledger.delivery.streams.publisher import Answers, Message
from ledger.errors import Invalid
from ledger.formats import limits
from ledger.runtime.conf import options

MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
BATCH_BYTES = 256 * 1024
# These do not say why. The event loop knows.
_NO_CONNECTION = (errors.KafkaConnectionError, errors.NodeNotReadyError)
_HEADERS = [("content-type", CONTENT_TYPE.encode())]


class Publisher:
    def __init__(self, broker: Broker) -> None:
        if not re.fullmatch(r"(?!\.\.?$)[\w.-]{1,249}", broker.channel, re.ASCII):
            raise Invalid("A topic is up to 249 letters, digits, dots, _ and -.", field="url")
        if "nats_credentials" in broker.credentials:
            raise Invalid("Is only for NATS.", field="nats_credentials")
        self._broker, self._login, self._tls = broker, _login(broker), broker.tls_context()
        self._producer: Any = None

    async def connect(self) -> None:
        transport = "SSL" if self._tls else "PLAINTEXT"
        self._producer = AIOKafkaProducer(
            bootstrap_servers=self._broker.authority,
            client_id="modledger",
            acks="all",
            enable_idempotence=True,
            max_batch_size=BATCH_BYTES,
            # More than any event, so that it is the topic's limit that counts.
            max_request_size=limits.BATCH_BYTES,
            # Before the caller's deadline, so that the client gets to say what it was waiting for.
            request_timeout_ms=options.webhook_timeout_seconds * 700,
            security_protocol=f"SASL_{transport}" if self._login else transport,
            ssl_context=self._tls,
            **self._login,
        )
        try:
            await self._producer.start()
            await self._producer.partitions_for(self._broker.channel)
        except errors.KafkaError as error:
            raise _explained(error) from None

    async def publish(self, messages: Sequence[Message], answers: Answers) -> None:
        def note(event_id: str, sent: asyncio.Future[Any]) -> None:
            if not sent.cancelled():
                error = sent.exception()
                answers[event_id] = session.as_refusal(_explained(error)) if error else None

        pending = []
        try:
            for message in messages:
                key = partition_key(message.event).encode()
                pending.append(await self._producer.send(self._broker.channel, message.body, key, headers=_HEADERS))
                pending[-1].add_done_callback(partial(note, message.event.event_id))
        except errors.KafkaError as error:
            raise _explained(error) from None
        await asyncio.wait(pending)
        # A future that was done already has yet to call `note`.
        await asyncio.sleep(0)

    async def close(self) -> None:
        if self._producer:
            await self._producer.stop()


def _explained(error: BaseException) -> Exception:
    """In ModLedger's words, since the client's errors quote the broker."""
    match error:
        case errors.MessageSizeTooLargeError() | errors.RecordListTooLargeError():
            return Refused("The message is larger than the topic's max.message.bytes.", is_too_large=True)
        case errors.UnknownTopicOrPartitionError():
            return Refused("It has no such topic.")
        case errors.TopicAuthorizationFailedError() | errors.ClusterAuthorizationFailedError():
            return Refused("The login may not write to this topic.")
        case errors.SaslAuthenticationFailed():
            return Refused("It did not accept the login.")
        case errors.UnsupportedSaslMechanismError():
            return Refused("It does not offer this SASL mechanism.")
        case errors.IllegalSaslStateError():
            return Refused("It does not take a login on this port.")
        case _ if isinstance(error, _NO_CONNECTION):
            return session.loop().failure or ConnectionResetError()
        case OSError():
            return error
    return Refused(f"Kafka did not take the message: {type(error).__name__}.")


def _login(broker: Broker) -> dict[str, Any]:
    mechanism = broker.options.get("sasl", "PLAIN").upper()
    if broker.options.keys() - {"sasl"} or mechanism not in MECHANISMS:
        raise Invalid(f"The options of a Kafka URL are tls, and sasl: {', '.join(MECHANISMS)}.", field="url")
    if broker.username is None and not broker.options:
        return {}
    if not (broker.username and broker.password):
        raise Invalid("SASL needs a user name and a password: kafka://USER:PASSWORD@HOST.", field="url")
    return {"sasl_mechanism": mechanism, "sasl_plain_username": broker.username, "sasl_plain_password": broker.password}


def _note_cause(record: logging.LogRecord) -> bool:
    """aiokafka only logs why a login or a request failed. For a stream this keeps the cause, and logs nothing."""
    if not session.is_running():
        return True
    for argument in record.args or ():
        cause = argument() if isinstance(argument, type) and issubclass(argument, errors.KafkaError) else argument
        if isinstance(cause, errors.KafkaError) and not isinstance(cause, _NO_CONNECTION):
            session.loop().failure = _explained(cause)
    return False


for _name in list(logging.root.manager.loggerDict):
    if _name.partition(".")[0] == "aiokafka":
        logging.getLogger(_name).addFilter(_note_cause)
