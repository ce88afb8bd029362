"""NOTIFY from the relay, and LISTEN in each web process. It only says that the log grew, so none need arrive."""

import asyncio
import logging
from collections.abc import Sequence
from typing import NoReturn

import psycopg

from ledger import db
from ledger.formats.envelope import StoredEvent
from ledger.runtime.conf import options

SQL = db.queries(__file__, "live")
RETRY_SECONDS = 1

logger = logging.getLogger(__name__)


def announce(events: Sequence[StoredEvent]) -> None:
    db.rows(SQL["notify"], [str(events[-1].position)], hot=True)


async def listen(grown: asyncio.Event) -> NoReturn:
    """Set the flag on each NOTIFY, and on each new connection for whatever was missed."""
    listening = True
    while True:
        try:
            async with await _connect() as connection:
                await connection.execute(SQL["listen"])
                listening = True
                grown.set()
                async for _ in connection.notifies():
                    grown.set()
        except psycopg.Error as error:
            if listening:
                logger.warning("Live updates lost their LISTEN connection (%s); trying again.", type(error).__name__)
            listening = False
        await asyncio.sleep(RETRY_SECONDS)


async def _connect() -> psycopg.AsyncConnection[db.Row]:
    # Nothing is ever sent on it, so only keepalives can tell that the other end has gone.
    return await psycopg.AsyncConnection.connect(
        options.listen_dsn,
        autocommit=True,
        application_name="modledger live",
        connect_timeout=5,
        keepalives_idle=10,
        keepalives_interval=5,
        keepalives_count=3,
    )
