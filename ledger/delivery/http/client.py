"""Requests to one host, with http.client speaking HTTP over a socket that is opened here.

HTTP clients time each read alone, so a server that drips its answer could keep one for ever. Here the whole
exchange has one deadline. No proxy is used and no redirect is followed, so the address checked is the one reached.
"""

import io
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.message import Message as Headers
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse
from time import monotonic
from typing import Any, NamedTuple, TypeVar

from ledger import __version__
from ledger.delivery.http import addresses
from ledger.delivery.http.addresses import Url
from ledger.delivery.retries import Refused
from ledger.runtime.conf import options

REPLY_BYTES = 64 * 1024
# The status is the whole answer. The body is read only so that the connection can be used again.
BODY_SECONDS = 0.5
# A server on the same network answers sooner, and calling `before_wait` for it would cost more than the wait.
PROMPT_SECONDS = 0.002
# Headers and body.
Message = tuple[dict[str, str], bytes]
# Called before a wait for the server that may be long.
BeforeWait = Callable[[], None]
T = TypeVar("T")


class Reply(NamedTuple):
    status: int
    # In seconds, and 0 if it gave none.
    retry_after: float


class Stream:
    """A socket with one deadline for all that it does."""

    def __init__(self, connected: socket.socket, before_wait: BeforeWait) -> None:
        self.socket, self._before_wait = connected, before_wait
        self.prompt_until = self.deadline = 0.0
        self.reply_bytes = REPLY_BYTES
        # Whether the body being read may end with the connection.
        self.may_end = self._is_kept = False

    def transfer(self, call: Callable[[Any], int], buffer: Any) -> int:
        with suppress(TimeoutError):
            self.socket.settimeout(_time_left(self.prompt_until))
            return call(buffer)
        self._before_wait()
        self.socket.settimeout(_time_left(self.deadline))
        return call(buffer)

    def sendall(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self.transfer(self.socket.send, rest) :]

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(Reader(self))

    def close(self) -> None:
        if not self._is_kept:
            self.socket.close()

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """http.client closes the socket on reading `Connection: close`, before the body is read."""
        self._is_kept = True
        try:
            yield
        except BaseException:
            self.socket.close()
            raise
        finally:
            self._is_kept = False


class Reader(io.RawIOBase):
    """Reads one reply, of at most the stream's `reply_bytes`."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._allowance = stream, stream.reply_bytes

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._stream.transfer(self._stream.socket.recv_into, buffer)
        self._allowance -= size
        if self._allowance < 0:
            raise HTTPException
        if not (size or self._stream.may_end):
            raise ConnectionResetError
        return size


class FinalResponse(HTTPResponse):
    def begin(self) -> None:
        """Of the interim replies, http.client passes over only 100 Continue."""
        super().begin()
        while 102 <= self.status < 200:
            self.headers = None  # type: ignore[assignment]
            super().begin()
        if self.status == HTTPStatus.SWITCHING_PROTOCOLS:
            raise HTTPException


class Connection:
    def __init__(self, url: Url, before_wait: BeforeWait = lambda: None) -> None:
        self._url, self._before_wait = url, before_wait
        self._http = HTTPConnection(url.host, url.port)
        self._http.auto_open, self._http.response_class = False, FinalResponse
        self._headers = {"Host": url.authority, "User-Agent": f"ModLedger/{__version__}"}
        if url.authorization:
            self._headers["Authorization"] = url.authorization

    def post(self, message: Callable[[], Message]) -> Reply:
        """Raises `Refused` unless the server answers. Connecting can take long, so the message is made after."""
        return self._exchange(lambda deadline: self._post(message(), deadline))

    def request(
        self, method: str, target: str, message: Callable[[], Message], *, most_bytes: int
    ) -> tuple[int, Headers, bytes]:
        """As `post`, for an API on the same host: gives the status, the headers and the whole body."""

        def send(deadline: float) -> tuple[int, Headers, bytes]:
            stream: Any = self._http.sock
            with stream.kept_open():
                reply = self._send(method, target, message(), deadline, most_bytes)
                stream.may_end = reply.will_close
                body = reply.read(most_bytes)
            if reply.will_close:
                stream.close()
            if reply.length:
                raise ConnectionResetError
            return reply.status, reply.headers, body

        return self._exchange(send)

    def close(self) -> None:
        self._http.close()

    def _exchange(self, send: Callable[[float], T]) -> T:
        deadline = monotonic() + options.webhook_timeout_seconds
        try:
            if self._http.sock:
                # A server may close a kept connection at any moment.
                with suppress(ConnectionError, ssl.SSLEOFError):
                    return send(deadline)
            self.close()
            self._before_wait()
            self._http.sock = Stream(self._connect(deadline), self._before_wait)
            return send(deadline)
        except (OSError, HTTPException) as error:
            self.close()
            raise Refused(_in_words(error)) from None

    def _send(self, method: str, target: str, message: Message, deadline: float, most_bytes: int) -> HTTPResponse:
        headers, body = message
        stream: Any = self._http.sock
        stream.prompt_until, stream.deadline, stream.reply_bytes = monotonic() + PROMPT_SECONDS, deadline, most_bytes
        self._http.request(method, target, None if method == "GET" else body, self._headers | headers)
        return self._http.getresponse()

    def _post(self, message: Message, deadline: float) -> Reply:
        stream: Any = self._http.sock
        reply = self._send("POST", self._url.target, message, deadline, REPLY_BYTES)
        stream.deadline = min(deadline, monotonic() + BODY_SECONDS)
        try:
            reply.read(REPLY_BYTES)
            is_reusable = reply.isclosed()
        except (OSError, HTTPException, ValueError):
            is_reusable = False
        if not is_reusable:
            self.close()
        return Reply(reply.status, seconds_from(reply.headers.get("Retry-After", "").strip()))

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
