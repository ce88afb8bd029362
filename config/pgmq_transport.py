"""Kombu's PostgreSQL transport on ModLedger's own connection string.

The stock one rebuilds the string from five of its parts, which drops `sslmode` and breaks some passwords.
"""

import logging
import time
from typing import Any

import psycopg
from kombu.transport import pgmq
from pgmq import PGMQueue
from psycopg_pool import ConnectionPool

from ledger import db
from ledger.runtime.conf import options

READ_ONLY_SECONDS = 2
logger = logging.getLogger(__name__)


class Channel(pgmq.Channel):
    def _new_queue(self, queue: str, **options: Any) -> None:
        # Creating it again would wait for a worker's poll, and needs its owner's rights.
        if not self._has_queue(queue):
            super()._new_queue(queue, **options)

    def _receive_messages(self, *args: Any, **options: Any) -> list[Any]:
        try:
            return super()._receive_messages(*args, **options)
        except psycopg.errors.ReadOnlySqlTransaction:
            # Connecting would succeed, so Celery would start afresh many times a second.
            logger.warning("The worker takes no tasks while the database is read-only.")
            time.sleep(READ_ONLY_SECONDS)
            return []


class Client(PGMQueue):
    def close(self) -> None:
        if self.pool is not None:
            self.pool.close()


class Transport(pgmq.Transport):
    Channel = Channel
    # Any other error ends the worker, and the driver calls some outages internal errors.
    connection_errors = (*pgmq.Transport.connection_errors, psycopg.InternalError)

    def establish_connection(self) -> Any:
        try:
            return super().establish_connection()
        except Exception:
            # Kombu drops a transport that never connected without closing it, and its pool would live on.
            self.close_connection(self)
            raise

    def _create_pgmq_client(self) -> PGMQueue:
        pool = ConnectionPool(
            options.listen_dsn,
            min_size=1,
            max_size=4,
            timeout=3,
            configure=db.use_iso_dates,
            check=ConnectionPool.check_connection,
            open=True,
        )
        return Client(pool=pool, conn_string=None, init_extension=False)
