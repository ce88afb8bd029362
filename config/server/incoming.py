"""Receiving a request's body on the event loop."""

import asyncio
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import Any

from ledger.errors import TimedOut, Unavailable
from ledger.formats import limits
from ledger.live.sockets import Receive

# A body may pause for this long, and after that must have averaged this rate.
PAUSE_SECONDS = 20
BYTES_A_SECOND = 8 * 1024
# A small body that arrives within this time is read before the request is authenticated.
PROMPT_SECONDS = 0.1
MEMORY_BYTES = 16 * 1024


class Disconnected(Exception):
    """The client left before its request was whole."""


class Body:
    def __init__(self, environ: dict[str, Any], receive: Receive) -> None:
        self._receive = receive
        self._declared = int(environ.get("CONTENT_LENGTH") or 0)
        self._waits_for_leave = "HTTP_EXPECT" in environ
        self.is_whole = not self._declared and "HTTP_TRANSFER_ENCODING" not in environ
        self.file = SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115 - the gateway closes it
        self.size = 0

    async def take_if_prompt(self) -> None:
        if not (self.is_whole or self._waits_for_leave or self._declared > limits.STRANGERS_BYTES):
            with suppress(TimeoutError):
                async with asyncio.timeout(PROMPT_SECONDS):
                    while not self.is_whole and self.size <= limits.STRANGERS_BYTES:
                        await self._take_part()

    async def take(self, most: int | None) -> None:
        """Read the whole body, or stop as soon as it is larger than `most`."""
        now = asyncio.get_running_loop().time
        started = now()
        try:
            while not self.is_whole and (most is None or self.size <= most):
                async with asyncio.timeout_at(PAUSE_SECONDS + min(now(), started + self.size / BYTES_A_SECOND)):
                    await self._take_part()
        except TimeoutError:
            raise TimedOut from None

    async def _take_part(self) -> None:
        message = await self._receive()
        if message["type"] != "http.request":
            raise Disconnected
        try:
            self.size += self.file.write(message["body"])
            self.file.flush()
        except OSError as error:
            raise Unavailable(f"The server cannot store the request: {error.strerror}. Try again.") from None
        self.is_whole = not message["more_body"]
