"""Between the event loop and Django's WSGI handler. A thread gets only whole requests, and never waits for a client."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from config.server.incoming import Body, Disconnected
from config.server.outgoing import Answer
from ledger.api import problems
from ledger.api.bodies import BodyNeeded, NotReceived
from ledger.api.thread_pools import Lane
from ledger.errors import TimedOut, TooLarge, Unavailable
from ledger.formats import limits
from ledger.live.sockets import Receive, Send

THREADS = 12


class Gateway:
    def __init__(self, handler: Callable[..., Any]) -> None:
        self._handler = handler
        self._usual = Lane("request", THREADS)
        # Parsing takes up to 45 times a payload's size, so few large bodies are worked on at once.
        self._large, self._largest = Lane("large-request", 2), Lane("largest-request", 1)

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        environ = _environ(scope)
        body = Body(environ, receive)
        try:
            answer = await self._answer(environ, body)
        except Disconnected:
            return
        except Unavailable as error:
            answer = Answer(problems.outage(error))
        except (TimedOut, TooLarge) as error:
            refusal = problems.response(error)
            refusal["Connection"] = "close"
            answer = Answer(refusal)
        finally:
            with suppress(OSError):
                body.file.close()
        await answer.send(receive, send)

    async def _answer(self, environ: dict[str, Any], body: Body) -> Answer:
        await body.take_if_prompt()
        lane = self._usual
        if not body.is_whole or body.size > limits.STRANGERS_BYTES:
            try:
                return await self._run(lane, environ, NotReceived())
            except BodyNeeded as needed:
                most, is_streamed = needed.most, needed.is_streamed
            await body.take(most)
            if body.size > limits.STRANGERS_BYTES and not is_streamed:
                lane = self._large if body.size <= limits.PAYLOAD_BYTES else self._largest
        if body.size:
            environ["CONTENT_LENGTH"] = str(body.size)
        body.file.seek(0)
        try:
            # A chunked body that is past its limit was not taken whole. The view refuses it by its length.
            return await (
                self._run(lane, environ, body.file) if body.is_whole else self._run(self._usual, environ, NotReceived())
            )
        except BodyNeeded:
            raise TooLarge from None

    async def _run(self, lane: Lane, environ: dict[str, Any], stream: Any) -> Answer:
        return await lane.run(lambda: Answer(self._handler(environ | {"wsgi.input": stream}, lambda *start: None)))


def _environ(scope: dict[str, Any]) -> dict[str, Any]:
    (host, port), (client, _) = scope.get("server") or ("localhost", 80), scope.get("client") or ("", 0)
    environ = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": scope["path"].encode().decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": host,
        "SERVER_PORT": str(port),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": client,
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.errors": sys.stderr,
    }
    for name, value in scope["headers"]:
        # X_Forwarded_Proto would otherwise pass for the header that the proxy sets.
        if b"_" not in name:
            key = name.decode("latin-1").upper().replace("-", "_")
            key = key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
            text, separator = value.decode("latin-1"), "; " if key == "HTTP_COOKIE" else ","
            environ[key] = f"{environ[key]}{separator}{text}" if key in environ else text
    return environ
