"""One reader of the log for each web process, which hands frames to that process's sockets."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

from django.db import close_old_connections

from ledger import db
from ledger.api.thread_pools import Lane
from ledger.live import frames, wakeups
from ledger.live.frames import Channel, Frame
from ledger.log import tree

T = TypeVar("T")
Follower = Callable[[Frame], None]
# The log is read this often even with no NOTIFY, so a LISTEN that silently fails only makes frames late.
POLL_SECONDS = 5
RETRY_SECONDS = 1

logger = logging.getLogger(__name__)


class Hub:
    def __init__(self, threads: int = 3) -> None:
        self.lane = Lane("live", threads)
        self._followers: dict[Channel, set[Follower]] = {}
        # Frames before this position have been handed out.
        self._next = 0
        self._reading = asyncio.Lock()
        self._grown = asyncio.Event()
        self._tasks: list[asyncio.Task[NoReturn]] = []

    async def query(self, work: Callable[..., T], *args: Any) -> T:
        """Use the database without blocking the event loop."""

        def run() -> T:
            close_old_connections()
            db.forget_dropped_connection()
            return work(*args)

        return await self.lane.run(run)

    async def follow(self, channel: Channel, follower: Follower) -> int:
        """Give the position from which the follower will be handed every frame."""
        if not self._tasks:
            self._tasks = [asyncio.create_task(wakeups.listen(self._grown)), asyncio.create_task(self._pump())]
        async with self._reading:
            if not self._followers:
                self._next = await self.query(tree.size)
                self._grown.set()
            self._followers.setdefault(channel, set()).add(follower)
            return self._next

    def leave(self, channel: Channel, follower: Follower) -> None:
        self._followers[channel].discard(follower)
        if not self._followers[channel]:
            del self._followers[channel]

    async def _pump(self) -> NoReturn:
        failing = False
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._grown.wait(), RETRY_SECONDS if failing else POLL_SECONDS)
            self._grown.clear()
            try:
                while await self._hand_out():
                    pass
                failing = False
            except Exception:
                if not failing:
                    logger.exception("Live updates cannot read the log; trying again.")
                failing = True

    async def _hand_out(self) -> bool:
        """Hand out one page, and say whether there is more."""
        async with self._reading:
            channels = {channel.name: channel for channel in self._followers}
            if not channels or (end := await self.query(tree.size)) <= self._next:
                return False
            found, self._next = await self.query(frames.page, channels.values(), self._next, end)
            for frame in found:
                for follower in self._followers.get(channels[frame.channel or ""], ()):
                    follower(frame)
            return self._next < end
