"""Uvicorn's HTTP connection, with the limits that it lacks: on a request's head, on stalls, and on connections."""

import asyncio
import sys
from time import monotonic
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

CONNECTIONS = 1024
HEAD_BYTES = 32 * 1024
HEADERS = 200
PIPELINED = 16
# For a request's head to arrive, or the rest of a body that was refused.
HEAD_SECONDS = 20
# For a client to take some more of a response.
READ_SECONDS = 60


class BoundedProtocol(HttpToolsProtocol):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._heard_at, self._data = monotonic(), b""
        self._in_head = self._in_message = False
        # The bytes of the head so far, and those that the parser holds back until a header is whole.
        self._head_bytes = self._unparsed = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if len(self.connections) >= CONNECTIONS:
            ours = [each for each in self.connections if isinstance(each, BoundedProtocol)]
            if len(ours) >= CONNECTIONS:
                quietest = min(ours, key=lambda each: each._heard_at)
                self.connections.discard(quietest)
                quietest.transport.abort()
        super().connection_made(transport)
        self._abort_after("request", self.timeout_keep_alive)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop(*self._timers)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._heard_at = monotonic()
        self._unparsed += len(data)
        self._data = data
        super().data_received(data)
        self._data = b""
        if self._unparsed > HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too large.")
        elif self._in_head and "head" not in self._timers:
            self._abort_after("head", HEAD_SECONDS)
        elif (
            not self._in_message and "request" not in self._timers and (not self.cycle or self.cycle.response_complete)
        ):
            self._abort_after("request", self.timeout_keep_alive)

    def on_message_begin(self) -> None:
        if len(self.pipeline) > PIPELINED:
            raise OverflowError
        self._in_head = self._in_message = True
        self._head_bytes = 0
        super().on_message_begin()

    def on_url(self, url: bytes) -> None:
        self._count(len(url))
        super().on_url(url)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._count(len(name) + len(value))
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        self._in_head, self._unparsed = False, 0
        self._stop("request", "head")
        if not self._asks_for_another_protocol():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        # After a WebSocket's opening request, the connection is no longer ours to time.
        self._in_message, self._unparsed = self.parser.should_upgrade(), 0
        self._stop("refused body")
        if not self._asks_for_another_protocol():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        if self._in_message and not self._in_head and not self.pipeline:
            self._abort_after("refused body", HEAD_SECONDS)
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._abort_after("response", READ_SECONDS)
        super().pause_writing()

    def resume_writing(self) -> None:
        self._heard_at = monotonic()
        self._stop("response")
        super().resume_writing()

    def _asks_for_another_protocol(self) -> bool:
        return self.parser.should_upgrade() and not self._should_upgrade()

    def _unsupported_upgrade_warning(self) -> None:
        """Java and `curl --http2` offer h2c, and the parser then skips the body. So parse it again with no offer."""
        stopped: Any = sys.exception()
        method = self.parser.get_method()
        if method == b"CONNECT":
            return self.send_400_response("This is no proxy.")
        head = [b"%b %b HTTP/%b" % (method, self.url, self.parser.get_http_version().encode())]
        head += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        return self.data_received(b"\r\n".join([*head, b"", self._data[stopped.args[0] :]]))

    def _count(self, size: int) -> None:
        """Enforce the limits on a request's head. The parser turns the error into a 400."""
        self._head_bytes += size
        if self._head_bytes > HEAD_BYTES or len(self.headers) > HEADERS:
            raise OverflowError

    def _abort_after(self, name: str, seconds: float) -> None:
        self._stop(name)
        self._timers[name] = self.loop.call_later(seconds, self.transport.abort)

    def _stop(self, *names: str) -> None:
        for name in names:
            if timer := self._timers.pop(name, None):
                timer.cancel()
