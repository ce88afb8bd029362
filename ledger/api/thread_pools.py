"""Thread pools for the event loop's blocking work, with time limits on the wait for a thread and for the database."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import TypeVar

from ledger import db
from ledger.errors import Unavailable

T = TypeVar("T")

# Together they are under the 30 s after which clients and proxies often give up.
QUEUE_SECONDS = 12
SILENCE_SECONDS = 15


class Lane:
    def __init__(self, name: str, threads: int) -> None:
        self.pool = ThreadPoolExecutor(threads, name)

    async def run(self, work: Callable[[], T]) -> T:
        """Raises `Unavailable` if no thread comes free in time, or if the database stops answering the work."""
        threads = []

        def noting_thread() -> T:
            threads.append(threading.current_thread())
            return work()

        submitted = self.pool.submit(noting_thread)
        result, silent_for = asyncio.wrap_future(submitted), 0
        for waited in count(1):
            if (await asyncio.wait([result], timeout=1))[0]:
                break
            if waited >= QUEUE_SECONDS and submitted.cancel():
                raise Unavailable(f"The server was too busy to begin within {QUEUE_SECONDS} s. Try again.")
            awaited = db.awaited_by(threads[0]) if threads else []
            silent_for = silent_for + 1 if awaited else 0
            if silent_for >= SILENCE_SECONDS:
                result.cancel()
                for connection in awaited:
                    db.cut(connection)
                raise Unavailable(f"The database did not answer for {SILENCE_SECONDS} s. Try again.")
        return result.result()
