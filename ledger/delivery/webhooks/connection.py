"""POSTs to one receiver, bounded in time and size.

HTTP clients time each read alone, so a receiver that drips its answer could keep one for ever. Here the whole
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

import httptools
from django.conf import settings

from ledger import __version__
from ledger.delivery.retries import Refused
from ledger.delivery.webhooks import addresses
from ledger.delivery.webhooks.addresses import Url

REPLY_BYTES = 64 * 1024
# The status is the whole answer. The body is read only so that the connection can be used again.
BODY_SECONDS = 0.5

# Headers and body.
Message = tuple[dict[str, str], bytes]
# Entered around each wait for the receiver.
Waiting = Callable[[], AbstractContextManager[None]]


class Reply:
    """The parser calls the `on_` methods."""

    def __init__(self) -> None:
        self.parser = httptools.HttpResponseParser(self)
        self.size = 0
        self.status = 0
        self.retry_after = ""
        self.complete = self.reusable = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"retry-after":
            self.retry_after = value.decode("latin-1").strip()

    def on_headers_complete(self) -> None:
        if not self.status and self.parser.get_status_code() >= 200:
            self.status = self.parser.get_status_code()

    def on_message_complete(self) -> None:
        self.reusable = not self.complete and self.parser.should_keep_alive()
        self.complete = bool(self.status)

    def on_message_begin(self) -> None:
        self.reusable = False


class Connection:
    def __init__(self, url: Url, waiting: Waiting = nullcontext) -> None:
        self._url, self._waiting = url, waiting
        self._socket: socket.socket | None = None
        self._deadline = 0.0
        self._headers = {"Host": url.authority, "User-Agent": f"ModLedger/{__version__}"}
        if url.authorization:
            self._headers["Authorization"] = url.authorization

    def post(self, message: Callable[[], Message]) -> None:
        """Raises `Refused` unless the receiver answers 2xx. Connecting can take long, so the message is made after."""
        self._deadline = monotonic() + settings.MODLEDGER_WEBHOOK_TIMEOUT_SECONDS
        try:
            reply = self._exchange(message)
        except (OSError, httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.close()
            raise Refused(_in_words(error)) from None
        if reply.status >= 300:
            note = " Redirects are not followed." if reply.status < 400 else ""
            raise Refused(f"It answered {reply.status}.{note}", retry_after=seconds_from(reply.retry_after))

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    def _exchange(self, message: Callable[[], Message]) -> Reply:
        if self._socket:
            try:
                return self._send(self._socket, *message())
            except (ConnectionError, ssl.SSLEOFError):
                # A server may close a kept connection at any moment.
                self.close()
        with self._waiting():
            stream = self._connect()
        return self._send(stream, *message())

    def _send(self, stream: socket.socket, headers: dict[str, str], body: bytes) -> Reply:
        lines = "".join([f"{name}: {value}\r\n" for name, value in (self._headers | headers).items()])
        request = f"POST {self._url.target} HTTP/1.1\r\n{lines}Content-Length: {len(body)}\r\n\r\n".encode() + body
        with self._waiting():
            return self._ask(stream, request)

    def _connect(self) -> socket.socket:
        candidates = addresses.allowed_addresses(self._url)
        failure: Exception = Refused(addresses.NOT_ALLOWED)
        for index, address in enumerate(candidates):
            try:
                share = self._time_left() / (len(candidates) - index)
                self._socket = socket.create_connection((address, self._url.port), share)
            except OSError as error:
                failure = error
                continue
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._url.scheme == "https":
                self._socket.settimeout(self._time_left())
                self._socket = tls_context().wrap_socket(self._socket, server_hostname=self._url.host)
            return self._socket
        raise failure

    def _ask(self, stream: socket.socket, request: bytes) -> Reply:
        stream.settimeout(self._time_left())
        stream.sendall(request)
        reply = Reply()
        try:
            while not reply.complete:
                stream.settimeout(self._time_left())
                if not (data := stream.recv(16384)):
                    raise ConnectionResetError
                reply.size += len(data)
                if reply.size > REPLY_BYTES:
                    raise httptools.HttpParserError
                reply.parser.feed_data(data)
                if reply.status:
                    self._deadline = min(self._deadline, monotonic() + BODY_SECONDS)
        except (OSError, httptools.HttpParserError):
            if not reply.status:
                raise
            reply.reusable = False
        if not reply.reusable:
            self.close()
        return reply

    def _time_left(self) -> float:
        if (left := self._deadline - monotonic()) <= 0:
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
    return "Its answer was not HTTP, or had more than 64 KiB of headers."
