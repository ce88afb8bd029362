"""Sending a response from the event loop, a block at a time."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from tempfile import TemporaryFile
from typing import Any

from django.db import connections
from django.http import FileResponse
from django.http.response import HttpResponseBase

from ledger.api import problems
from ledger.api.thread_pools import QUEUE_SECONDS, Lane
from ledger.errors import Unavailable
from ledger.live.sockets import Receive, Send

BLOCK_BYTES = 64 * 1024
# Each response that is generated as it is sent has a thread and a database connection to itself.
_generators = asyncio.Semaphore(2)


class Answer:
    """A response to send, built on the view's thread. A large body goes to a file, so slow readers cost no memory."""

    def __init__(self, response: Any) -> None:
        headers = [*response.items(), *(("Set-Cookie", each.OutputString()) for each in response.cookies.values())]
        self._start = {
            "type": "http.response.start",
            "status": response.status_code,
            "headers": [(name.lower().encode("latin-1"), value.encode("latin-1")) for name, value in headers],
        }
        self._content = b""
        self._stream: HttpResponseBase | None = response
        if not response.streaming:
            self._content, self._stream = response.content, None
            # The response and its request refer to each other, so only the cycle collector would free them.
            response.content = b""
            response.close()
        if len(self._content) > BLOCK_BYTES:
            # If the disk is full the body stays in memory, so that the admin still opens.
            with suppress(OSError):
                file = TemporaryFile()  # noqa: SIM115 - the response closes it
                file.write(self._content)
                file.seek(0)
                self._content, self._stream = b"", FileResponse(file)

    async def send(self, receive: Receive, send: Send) -> None:
        if self._stream is None:
            await send(self._start)
        elif isinstance(self._stream, FileResponse):
            await self._send_blocks(_read(self._stream), receive, send)
        else:
            try:
                await asyncio.wait_for(_generators.acquire(), QUEUE_SECONDS)
            except TimeoutError:
                self._stream.close()
                busy = Unavailable("Other long downloads are under way. Try again when one has ended.")
                return await Answer(problems.outage(busy)).send(receive, send)
            try:
                await self._send_blocks(_generate(self._stream), receive, send)
            finally:
                _generators.release()
        await send({"type": "http.response.body", "body": self._content})

    async def _send_blocks(self, source: AsyncGenerator[bytes, None], receive: Receive, send: Send) -> None:
        await send(self._start)
        left = asyncio.create_task(_until_disconnected(receive))
        try:
            async with aclosing(source) as blocks:
                async for block in blocks:
                    if left.done():
                        return
                    await send({"type": "http.response.body", "body": block, "more_body": True})
        finally:
            left.cancel()


async def _read(response: Any) -> AsyncGenerator[bytes, None]:
    response.block_size = BLOCK_BYTES
    try:
        for block in response:
            yield block
            # A quick reader never makes `send` wait, and others need their turn.
            await asyncio.sleep(0)
    finally:
        response.close()


async def _generate(response: Any) -> AsyncGenerator[bytes, None]:
    lane, pieces = Lane("stream", 1), iter(response)
    try:
        while (piece := await lane.run(lambda: next(pieces, None))) is not None:
            yield piece
    finally:
        lane.pool.submit(response.close)
        lane.pool.submit(connections.close_all)
        lane.pool.shutdown(wait=False)


async def _until_disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
