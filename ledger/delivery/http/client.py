"""Requests to one host, over a socket that is opened here. httptools parses the answers.

HTTP clients time each read alone, so a server that drips its answer could keep one for ever. Here the whole
exchange has one deadline. No proxy is used and no redirect is followed, so the address checked is the one reached.
With http.client, a message would take twice the CPU.
"""

import re
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from email.message import Message as Headers
from email.utils import parsedate_to_datetime
from functools import cache
from time import monotonic
from typing import Any, NamedTuple, TypeVar

import httptools

from ledger import __version__
from ledger.delivery.http import addresses
from ledger.delivery.http.addresses import Url
from ledger.delivery.retries import Refused
from ledger.runtime.conf import options

T = TypeVar("T")
REPLY_BYTES = 64 * 1024
REPLY_HEADERS = 100
# The status is the whole answer. The body is read only so that the connection can be used again.
BODY_SECONDS = 0.5
# A server on the same network answers sooner, and calling `before_wait` for it would cost more than the wait.
PROMPT_SECONDS = 0.002
_FINAL_STATUS = re.compile(rb"^HTTP/1\.\d +([2-9]\d\d)\s", re.MULTILINE)
_NOT_HTTP = (httptools.HttpParserError, httptools.HttpParserUpgrade)
# Headers and body.
Message = tuple[dict[str, str], bytes]
# Called before a wait for the server that may be long.
BeforeWait = Callable[[], None]


class Reply(NamedTuple):
    status: int
    # In seconds, and 0 if it gave none.
    retry_after: float


class Answer:
    """One reply as it arrives. The parser calls the `on_` methods. Interim replies are passed over."""

    def __init__(self) -> None:
        self.status = self._headers = 0
        self.retry_after, self._received = "", b""
        self.is_complete = self.is_reusable = False
        self._parser = httptools.HttpResponseParser(self)

    def feed(self, data: bytes) -> None:
        if not data:
            raise ConnectionResetError
        self._received += data
        if len(self._received) > REPLY_BYTES:
            raise httptools.HttpParserError
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError:
            # The parser is strict, and a malformed header must not repeat a message that the server has taken.
            if self._headers <= REPLY_HEADERS and (found := _FINAL_STATUS.search(self._received)):
                self.status = int(found[1])
            raise

    def on_message_begin(self) -> None:
        self.is_reusable = False

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers += 1
        if self._headers > REPLY_HEADERS:
            raise httptools.HttpParserError
        if name.lower() == b"retry-after":
            self.retry_after = value.decode("latin-1").strip()

    def on_headers_complete(self) -> None:
        if not self.status and self._parser.get_status_code() >= 200:
            self.status = self._parser.get_status_code()

    def on_message_complete(self) -> None:
        self.is_reusable = not self.is_complete and self._parser.should_keep_alive()
        self.is_complete = bool(self.status)


class WholeAnswer:
    """One reply with its headers and its body, as an API gives it."""

    def __init__(self, most_bytes: int) -> None:
        self.status, self.headers, self.body = 0, Headers(), bytearray()
        self.is_complete = self.is_reusable = False
        self._allowance, self._parser = most_bytes, httptools.HttpResponseParser(self)

    def feed(self, data: bytes) -> None:
        self._allowance -= len(data)
        if self._allowance < 0:
            raise Refused("Its answer was too large.")
        if data:
            self._parser.feed_data(data)
        elif self.status and not ("Content-Length" in self.headers or "Transfer-Encoding" in self.headers):
            self.is_complete = True
        else:
            raise ConnectionResetError

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= REPLY_HEADERS:
            raise httptools.HttpParserError
        self.headers[name.decode("latin-1")] = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        self.status = status if (status := self._parser.get_status_code()) >= 200 else 0

    def on_body(self, part: bytes) -> None:
        self.body += part

    def on_message_complete(self) -> None:
        self.is_complete, self.is_reusable = bool(self.status), self._parser.should_keep_alive()


class Connection:
    def __init__(self, url: Url, before_wait: BeforeWait = lambda: None) -> None:
        self._url, self._before_wait, self._seconds = url, before_wait, options.webhook_timeout_seconds
        self._socket: socket.socket | None = None
        self._prompt_until = self._deadline = 0.0
        self._headers = {"Host": url.authority, "User-Agent": f"ModLedger/{__version__}"}
        if url.authorization:
            self._headers["Authorization"] = url.authorization

    def post(self, message: Callable[[], Message]) -> Reply:
        """Raises `Refused` unless the server answers. Connecting can take long, so the message is made after."""
        return self._exchange(lambda server: self._post(server, message()))

    def request(
        self, method: str, target: str, message: Callable[[], Message], *, most_bytes: int
    ) -> tuple[int, Headers, bytes]:
        """As `post`, for an API on the same host: gives the status, the headers and the whole body."""

        def ask(server: socket.socket) -> tuple[int, Headers, bytes]:
            self._send(server, method, target, *message())
            answer = WholeAnswer(most_bytes)
            while not answer.is_complete:
                answer.feed(self._in_time(server, server.recv, 65536))
            if not answer.is_reusable:
                self.close()
            return answer.status, answer.headers, bytes(answer.body)

        return self._exchange(ask)

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    def _exchange(self, ask: Callable[[socket.socket], T]) -> T:
        self._deadline = monotonic() + self._seconds
        try:
            if self._socket:
                # A server may close a kept connection at any moment.
                with suppress(ConnectionError, ssl.SSLEOFError):
                    return ask(self._socket)
            self.close()
            self._before_wait()
            self._socket = self._connect(self._deadline)
            return ask(self._socket)
        except (OSError, Refused, *_NOT_HTTP) as error:
            self.close()
            raise error if isinstance(error, Refused) else Refused(in_words(error)) from None

    def _send(self, server: socket.socket, method: str, target: str, headers: dict[str, str], body: bytes) -> None:
        length = {} if method == "GET" else {"Content-Length": len(body)}
        lines = [f"{method} {target} HTTP/1.1"]
        lines += [f"{name}: {value}" for name, value in (self._headers | headers | length).items()]
        if not "".join(lines).isprintable():
            raise ValueError("A header cannot hold a control character.")
        rest = memoryview("\r\n".join([*lines, "", ""]).encode("latin-1") + body)
        self._prompt_until = monotonic() + PROMPT_SECONDS
        while rest:
            rest = rest[self._in_time(server, server.send, rest) :]

    def _post(self, server: socket.socket, message: Message) -> Reply:
        self._send(server, "POST", self._url.target, *message)
        answer = Answer()
        try:
            while not answer.is_complete:
                answer.feed(self._in_time(server, server.recv, 16384))
                if answer.status and not answer.is_complete:
                    self._deadline = min(self._deadline, monotonic() + BODY_SECONDS)
        except (OSError, *_NOT_HTTP):
            if not answer.status:
                raise
            answer.is_reusable = False
        if not answer.is_reusable:
            self.close()
        return Reply(answer.status, seconds_from(answer.retry_after) if answer.retry_after else 0)

    def _in_time(self, server: socket.socket, call: Callable[[Any], T], argument: Any) -> T:
        try:
            server.settimeout(_time_left(self._prompt_until))
            return call(argument)
        except TimeoutError:
            self._before_wait()
        server.settimeout(_time_left(self._deadline))
        return call(argument)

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


def in_words(error: Exception) -> str:
    match error:
        case TimeoutError():
            return f"It did not answer within {options.webhook_timeout_seconds} s."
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
    return "Its answer was not valid HTTP, or had more than 100 headers or 64 KiB of them."
