"""The WebSocket: one ASGI connection, from its handshake to its close. docs/guides/live.md gives the protocol."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from django.core.handlers.asgi import ASGIRequest

from ledger import db
from ledger.api import problems
from ledger.errors import Forbidden, Invalid, LedgerError, NotAuthenticated, TooLarge, Unavailable
from ledger.formats import limits
from ledger.live import frames, handshake
from ledger.live.frames import Channel, Frame
from ledger.live.hub import Hub
from ledger.log import tree

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

CHANNELS = 1000
# A client is dropped when this many frames wait for it, or when it takes none for this long.
BACKLOG_FRAMES = 10_000
SEND_SECONDS = 10
# A credential is checked before each run of frames, and this often on a quiet socket.
RECHECK_SECONDS = 10
TRY_AGAIN = 1013


class Order(msgspec.Struct, forbid_unknown_fields=True):
    subscribe: str | None = None
    after: Annotated[int, msgspec.Meta(ge=-1, le=limits.LAST_POSITION)] | None = None
    unsubscribe: str | None = None


class TooSlow(Unavailable):
    """Frames came faster than they were read. Reconnect with `after`."""


async def serve(hub: Hub, scope: Message, receive: Receive, send: Send) -> None:
    await receive()
    try:
        request = handshake.request_of(scope)
        await hub.query(handshake.principal_of, request)
    except (LedgerError, *db.OUTAGES) as error:
        refusal = problems.response(error if isinstance(error, LedgerError) else Unavailable())
        headers = [(name.lower().encode(), value.encode()) for name, value in refusal.items()]
        await send({"type": "websocket.http.response.start", "status": refusal.status_code, "headers": headers})
        await send({"type": "websocket.http.response.body", "body": refusal.content})
        return
    await send({"type": "websocket.accept"})
    await Socket(hub, request, receive, send).run()


class Socket:
    """It does one thing at a time, so a catch-up is sent whole before the frames that came meanwhile."""

    def __init__(self, hub: Hub, request: ASGIRequest, receive: Receive, send: Send) -> None:
        self._hub, self._request, self._receive, self._send = hub, request, receive, send
        self._channels: dict[str, Channel] = {}
        # For each channel, the last position that the client said it has.
        self._after: dict[str | None, int] = {}
        self._waiting: list[Frame] = []
        self._overflowed = False
        self._woken = asyncio.Event()

    async def run(self) -> None:
        try:
            await self._converse()
        except (LedgerError, *db.OUTAGES) as caught:
            error = caught if isinstance(caught, LedgerError) else Unavailable()
            code = 4000 + error.status if isinstance(error, NotAuthenticated) else TRY_AGAIN
            with suppress(TooSlow):
                await self._transmit({"type": "websocket.close", "code": code, "reason": error.message[:120]})
        finally:
            for channel in self._channels.values():
                self._hub.leave(channel, self._take)

    async def _converse(self) -> None:
        while True:
            incoming = asyncio.ensure_future(self._receive())
            incoming.add_done_callback(lambda _: self._woken.set())
            try:
                while not incoming.done():
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._woken.wait(), RECHECK_SECONDS)
                    self._woken.clear()
                    await self._flush()
            finally:
                incoming.cancel()
            message = incoming.result()
            if message["type"] == "websocket.disconnect":
                return
            await self._obey(message.get("text") or message.get("bytes") or "")

    def _take(self, frame: Frame) -> None:
        self._overflowed |= len(self._waiting) >= BACKLOG_FRAMES
        if not self._overflowed:
            self._waiting.append(frame)
        self._woken.set()

    async def _flush(self) -> None:
        if self._overflowed:
            raise TooSlow
        waiting, self._waiting = self._waiting, []
        await self._deliver(waiting)

    async def _deliver(self, found: Iterable[Frame]) -> None:
        """Send frames of the log, as far as the client is allowed them now."""
        for channel in await self._hub.query(self._forbidden, list(self._channels.values())):
            self._drop(channel.name)
            await self._refuse(channel.name, Forbidden("Your role no longer allows this channel."))
        for frame in found:
            if frame.channel in self._channels and (frame.position or 0) > self._after[frame.channel]:
                await self._say(frame)

    def _forbidden(self, channels: list[Channel]) -> list[Channel]:
        principal = handshake.principal_of(self._request)
        return [channel for channel in channels if not channel.family.allows(principal, channel.subject)]

    async def _obey(self, text: str | bytes) -> None:
        name = None
        try:
            order = _parsed(text)
            if order.subscribe is not None:
                name = order.subscribe
                await self._subscribe(frames.channel_named(name), order.after)
            elif order.unsubscribe is not None:
                self._drop(order.unsubscribe)
                await self._say(Frame("unsubscribed", order.unsubscribe, {}))
        except (Invalid, Forbidden, TooLarge) as error:
            await self._refuse(name, error)

    async def _subscribe(self, channel: Channel, after: int | None) -> None:
        if await self._hub.query(self._forbidden, [channel]):
            raise Forbidden("Your role does not allow this channel.")
        if after is not None and after >= await self._hub.query(tree.size):
            raise Invalid("Is past the end of the log.", field="after")
        self._drop(channel.name)
        if len(self._channels) >= CHANNELS:
            raise TooLarge(f"A socket follows at most {CHANNELS:,} channels.")
        live_from = await self._hub.follow(channel, self._take)
        self._channels[channel.name] = channel
        self._after[channel.name] = -1 if after is None else after
        reached = max(live_from - 1, self._after[channel.name])
        if snapshot := channel.family.snapshot:
            ids = await self._hub.query(snapshot, channel.subject)
            await self._say(Frame(channel.family.frame_type, channel.name, ids, reached))
        elif after is not None:
            start = after + 1
            while start < live_from and channel.name in self._channels:
                missed, start = await self._hub.query(frames.page, [channel], start, live_from)
                await self._deliver(missed)
        if channel.name in self._channels:
            await self._say(Frame("subscribed", channel.name, {}, reached))

    def _drop(self, name: str) -> None:
        if channel := self._channels.pop(name, None):
            self._hub.leave(channel, self._take)
            del self._after[name]
            self._waiting = [frame for frame in self._waiting if frame.channel != name]

    async def _refuse(self, name: str | None, error: LedgerError) -> None:
        await self._say(Frame("error", name, {"code": error.code, "detail": error.message, "field": error.field}))

    async def _say(self, frame: Frame) -> None:
        await self._transmit({"type": "websocket.send", "text": frame.text()})

    async def _transmit(self, message: Message) -> None:
        try:
            async with asyncio.timeout(SEND_SECONDS):
                await self._send(message)
        except TimeoutError:
            raise TooSlow from None


def _parsed(text: str | bytes) -> Order:
    try:
        order = msgspec.json.decode(text, type=Order)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        order = Order()
    if (order.subscribe is None) == (order.unsubscribe is None):
        raise Invalid(
            'Send {"subscribe": CHANNEL}, with "after": POSITION if you have one, or {"unsubscribe": CHANNEL}.'
        )
    return order
