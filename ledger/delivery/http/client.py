"""Requests to one host, with httpcore speaking HTTP over a socket that is opened here.

HTTP clients time each read alone, so a server that drips its answer could keep one for ever. Here the whole
exchange has one deadline. No proxy is used and no redirect is followed, so the address checked is the one reached.
"""

import socket
import ssl
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from time import monotonic
from typing import NamedTuple

import httpcore
from django.conf import settings

from ledger import __version__
from ledger.delivery.http import addresses
from ledger.delivery.http.addresses import Url
from ledger.delivery.retries import Refused

REPLY_BYTES = 64 * 1024
# The status is the whole answer. The body is read only so that the connection can be used again.
BODY_SECONDS = 0.5

# Headers and body.
Message = tuple[dict[str, str], bytes]
# Entered around each wait for the server.
Waiting = Callable[[], AbstractContextManager[None]]


class Reply(NamedTuple):
    status: int
    # In seconds, and 0 if it gave none.
    retry_after: float


class Stream(httpcore.NetworkStream):
    """A socket with one deadline for all that it does, and an allowance of bytes to read."""

    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        self.deadline = 0.0
        self.allowance = 0

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        self.socket.settimeout(_time_left(self.deadline))
        data = self.socket.recv(max_bytes)
        self.allowance -= len(data)
        if self.allowance < 0:
            raise httpcore.RemoteProtocolError
        if not data:
            raise ConnectionResetError
        return data

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if buffer:
            self.socket.settimeout(_time_left(self.deadline))
            self.socket.sendall(buffer)

    def close(self) -> None:
        self.socket.close()


class Connection:
    def __init__(self, url: Url, waiting: Waiting = nullcontext) -> None:
        self._url, self._waiting = url, waiting
        self._target = httpcore.URL(scheme=url.scheme, host=url.host, port=url.port, target=url.target)
        self._open: tuple[httpcore.HTTP11Connection, Stream] | None = None
        self._headers = {"Host": url.authority, "User-Agent": f"ModLedger/{__version__}"}
        if url.authorization:
            self._headers["Authorization"] = url.authorization

    def post(self, message: Callable[[], Message]) -> Reply:
        """Raises `Refused` unless the server answers. Connecting can take long, so the message is made after."""
        try:
            return self._exchange(message, monotonic() + settings.MODLEDGER_WEBHOOK_TIMEOUT_SECONDS)
        except (OSError, httpcore.ProtocolError) as error:
            self.close()
            raise Refused(_in_words(error)) from None

    def close(self) -> None:
        if self._open:
            self._open[0].close()
            self._open = None

    def _exchange(self, message: Callable[[], Message], deadline: float) -> Reply:
        if self._open and self._open[0].is_available():
            # A server may close a kept connection at any moment.
            with suppress(ConnectionError, ssl.SSLEOFError):
                return self._send(*self._open, message(), deadline)
        self.close()
        with self._waiting():
            stream = Stream(self._connect(deadline))
        self._open = httpcore.HTTP11Connection(self._target.origin, stream), stream
        return self._send(*self._open, message(), deadline)

    def _send(self, http: httpcore.HTTP11Connection, stream: Stream, message: Message, deadline: float) -> Reply:
        headers, body = message
        stream.deadline, stream.allowance = deadline, REPLY_BYTES
        sent = list((self._headers | headers).items())
        with self._waiting(), http.stream("POST", self._target, headers=sent, content=body) as reply:
            stream.deadline = min(deadline, monotonic() + BODY_SECONDS)
            with suppress(OSError, httpcore.ProtocolError):
                reply.read()
        retry_after = next((value for name, value in reply.headers if name.lower() == b"retry-after"), b"")
        return Reply(reply.status, seconds_from(retry_after.decode("latin-1")))

    def _connect(self, deadline: float) -> socket.socket:
        candidates = addresses.allowed_addresses(self._url)
        failure: Exception = Refused(addresses.NOT_ALLOWED)
        for index, address in enumerate(candidates):
            try:
                share = _time_left(deadline) / (len(candidates) - index)
                connected = socket.create_connection((address, self._url.port), share)
            except OSError as error:
                failure = error
                continue
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._url.scheme == "http":
                return connected
            with connected:
                connected.settimeout(_time_left(deadline))
                return tls_context().wrap_socket(connected, server_hostname=self._url.host)
        raise failure


def _time_left(deadline: float) -> float:
    if (left := deadline - monotonic()) <= 0:
        raise TimeoutError
    return left


@cache
def tls_context() -> ssl.SSLContext:
    return ssl.create_default_context()


def seconds_from(retry_after: str) -> float:
    """A Retry-After header is a number of seconds or a date. Anything else counts as none."""
    if retry_after.isascii() and retry_after.isdigit():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(retry_after)
        return max(0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
    return 0


def _in_words(error: Exception) -> str:
    match error:
        case TimeoutError():
            return f"It did not answer within {settings.MODLEDGER_WEBHOOK_TIMEOUT_SECONDS} s."
        case socket.gaierror():
            return "Its host name was not found."
        case ssl.SSLCertVerificationError():
            return f"Its certificate was not accepted: {error.verify_message.rstrip('.')}."
        case ssl.SSLError():
            return "The TLS connection failed."
        case ConnectionRefusedError():
            return "It refused the connection."
        case ConnectionError():
            return "It closed the connection without an answer."
        case OSError():
            return f"The connection failed: {error.strerror}."
    return "Its answer was not valid HTTP, or had more than 64 KiB of headers."
