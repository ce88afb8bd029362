"""Publishing to NATS JetStream."""

import asyncio
import re
from collections.abc import Sequence
from hashlib import sha256
from typing import Any
from urllib.parse import quote

import msgspec
import nkeys
from nats import errors
from nats.aio.client import Client, RawCredentials
from nats.aio.msg import Msg

from ledger.delivery.messages import CONTENT_TYPE
from ledger.delivery.retries import Refused
from ledger.delivery.streams import session
from ledger.delivery.streams.brokers import Broker
from ledger.delivery.streams.publisher import Answers, Message
from ledger.errors import Invalid
from ledger.runtime.conf import options

PLACEHOLDERS = ("{aggregate_type}", "{aggregate_id}")
SUBJECT_CHARACTERS = 255
# A server drops a client whose command line is over 4 KiB.
TOKEN_CHARACTERS = 200
# The socket is written after this many, so that the server stores them while the next are queued.
WRITTEN_AT_ONCE = 64
# JetStream's codes for a message or headers over the stream's limit.
TOO_LARGE = (10054, 10097)
# Its codes for an account, a server or a stream that could store no more.
NO_ROOM = (10002, 10023, 10077)
_HEADER_BYTES = len(f"NATS/1.0\r\nContent-Type: {CONTENT_TYPE}\r\nNats-Msg-Id: \r\n\r\n")
_SEED = re.compile(r"^\s*(SU[A-Z2-7]{56})\s*$", re.MULTILINE)
_JWT = re.compile(r"^\s*(eyJ[\w-]+\.[\w-]+\.[\w-]+)\s*$", re.MULTILINE | re.ASCII)


class _Error(msgspec.Struct):
    err_code: int = 0


class _Ack(msgspec.Struct):
    stream: str = ""
    seq: int = 0
    error: _Error | None = None


_read_ack = msgspec.json.Decoder(_Ack).decode


class Publisher:
    def __init__(self, broker: Broker) -> None:
        if broker.options:
            raise Invalid("The only option of a NATS URL is tls.", field="url")
        self._broker, self._login, self._client = broker, _login(broker), Client()
        self._subject, self._tls = _checked_subject(broker.channel), broker.tls_context()
        self._answers: Answers = {}
        self._awaited: set[str] = set()
        self._settled = asyncio.Event()
        self._failure: Exception | None = None

    async def connect(self) -> None:
        try:
            # Without reconnection the client never goes to the servers that this one advertises.
            await self._client.connect(
                f"nats://{self._broker.authority}",
                name="ModLedger",
                allow_reconnect=False,
                # These hold for the first connection too, and 0 attempts would mean no limit.
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=options.webhook_timeout_seconds,
                tls=self._tls,
                error_cb=self._on_error,
                closed_cb=self._on_close,
                # It was checked once, and so need not be for each message.
                skip_subject_validation=True,
                **self._login,
            )
            self._inbox = f"{self._client.new_inbox()}."
            await self._client.subscribe(f"{self._inbox}*", cb=self._on_answer)
        except errors.Error as error:
            raise self._failure or _explained(error) from None
        self._failure = None

    async def publish(self, messages: Sequence[Message], answers: Answers) -> None:
        self._answers, self._awaited = answers, {message.event.event_id for message in messages}
        self._settled.clear()
        # For when time runs out. While a plain subscriber listens, the server does not say that no stream does.
        session.loop().failure = Refused(
            f"No acknowledgement came within {options.webhook_timeout_seconds} s. "
            "Does a JetStream stream take this subject?"
        )
        try:
            for count, message in enumerate(messages, 1):
                await self._publish(message)
                if not count % WRITTEN_AT_ONCE:
                    await asyncio.sleep(0)
        except errors.Error as error:
            self._failure = self._failure or _explained(error)
        if not self._failure:
            await self._settled.wait()
        if self._failure:
            raise self._failure

    async def close(self) -> None:
        await self._client.close()

    async def _publish(self, message: Message) -> None:
        event, subject = message.event, self._subject
        # The client's own check leaves out the headers, and the server would drop the connection.
        if (size := len(message.body) + len(message.id) + _HEADER_BYTES) > (most := self._client.max_payload):
            reason = f"The message has {size:,} bytes, and the server's max_payload is {most:,}."
            return self._note(event.event_id, Refused(reason, is_too_large=True))
        if "{" in subject:
            subject = subject.format(
                aggregate_type=_token(event.aggregate_type), aggregate_id=_token(event.aggregate_id)
            )
        headers = {"Content-Type": CONTENT_TYPE, "Nats-Msg-Id": message.id}
        await self._client.publish(subject, message.body, self._inbox + event.event_id, headers)

    def _note(self, event_id: str, refusal: Refused | None) -> None:
        if event_id in self._awaited:
            self._awaited.remove(event_id)
            self._answers[event_id] = refusal
            if not self._awaited:
                self._settled.set()

    async def _on_answer(self, reply: Msg) -> None:
        event_id = reply.subject.removeprefix(self._inbox)
        if reply.headers and reply.headers.get("Status") == "503":
            return self._note(event_id, Refused("No JetStream stream takes this subject."))
        try:
            ack = _read_ack(reply.data)
        except msgspec.DecodeError:
            # A plain subscriber to the subject may answer too. Only JetStream's word counts.
            return None
        if ack.error and ack.error.err_code in TOO_LARGE:
            self._note(event_id, Refused("The message is larger than the stream's max_msg_size.", is_too_large=True))
        elif ack.error:
            hint = " Is the stream or its disk full?" if ack.error.err_code in NO_ROOM else ""
            self._note(event_id, Refused(f"JetStream refused the message, with error {ack.error.err_code}.{hint}"))
        elif ack.stream and ack.seq:
            self._note(event_id, None)

    async def _on_error(self, error: Exception) -> None:
        self._failure = self._failure or _explained(error)
        self._settled.set()

    async def _on_close(self) -> None:
        await self._on_error(self._client.last_error or ConnectionResetError())


def _explained(error: Exception) -> Exception:
    """In ModLedger's words, since the client's errors quote the server."""
    said = str(error).lower()
    if isinstance(error, OSError):
        return error
    if "authorization" in said or "authentication" in said:
        return Refused("It did not accept the login.")
    if "permissions violation" in said:
        return Refused("The login may not publish to this subject, or may not subscribe to _INBOX.>.")
    if isinstance(error, errors.SecureConnWantedError):
        return Refused("It does not offer TLS.")
    if isinstance(error, errors.ConnectionClosedError | errors.StaleConnectionError):
        return ConnectionResetError()
    return Refused("It ended the connection, or is not a NATS server.")


def _checked_subject(subject: str) -> str:
    if len(subject) > SUBJECT_CHARACTERS or not all(
        (token in PLACEHOLDERS and subject.count(token) == 1) or re.fullmatch(r"\w[\w=-]*", token, re.ASCII)
        for token in subject.split(".")
    ):
        raise Invalid(
            f"A subject is up to {SUBJECT_CHARACTERS} letters, digits, _, - and =, in parts with dots between. "
            f"One part may be {PLACEHOLDERS[0]}, and one {PLACEHOLDERS[1]}.",
            field="url",
        )
    if subject.startswith("{"):
        raise Invalid("A subject's first part must be fixed, so that no event can choose where it goes.", field="url")
    return subject


def _token(text: str) -> str:
    """Any text as one part of a subject, in which a dot, a space or a wildcard would have a meaning."""
    token = quote(text, safe="").replace(".", "%2E")
    return token if len(token) <= TOKEN_CHARACTERS else sha256(text.encode()).hexdigest()


def _login(broker: Broker) -> dict[str, Any]:
    text = broker.credentials.get("nats_credentials")
    if text is None:
        if broker.password is None:
            return {"token": broker.username}
        return {"user": broker.username, "password": broker.password}
    if broker.username is not None:
        raise Invalid("Give these or a login in the URL, not both.", field="nats_credentials")
    seed, jwt = _SEED.search(text), _JWT.search(text)
    if not seed or not _is_whole(seed[1]) or bool(jwt) != ("JWT" in text.replace(seed[1], "") or "eyJ" in text):
        raise Invalid("Must be a user's nkey seed, or the text of a .creds file.", field="nats_credentials")
    if not jwt:
        return {"nkeys_seed_str": seed[1]}
    # Written afresh, because the client's reader takes a CR as part of a line, and never ends if a marker is missing.
    return {"user_credentials": RawCredentials(f"BEGIN NATS USER JWT\n{jwt[1]}\nBEGIN USER NKEY SEED\n{seed[1]}\n")}


def _is_whole(seed: str) -> bool:
    """Whether its checksum fits, which the client does not look at."""
    try:
        prefix, raw = nkeys.decode_seed(seed.encode())
    except nkeys.NkeysError:
        return False
    return nkeys.encode_seed(raw, prefix).decode() == seed
