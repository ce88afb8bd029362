"""One connection to a broker. Its client runs on an event loop of its own, and only while a turn calls it."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from threading import Lock
from time import monotonic
from typing import Any, cast
from weakref import WeakSet

from ledger.delivery.http import addresses, client
from ledger.delivery.retries import Refused
from ledger.delivery.streams.publisher import Publisher
from ledger.runtime.conf import options

# A broker on the same network answers sooner, and calling `before_wait` for it would cost more than the wait.
PROMPT_SECONDS = 0.05
CLOSE_SECONDS = 1
# A connection is kept between turns, since each new one costs Kafka a login and a producer id.
IDLE_SECONDS = 30
NOT_ALLOWED = (
    "The broker, or one that it advertises, has a private or loopback address, "
    "and MODLEDGER_WEBHOOK_NETWORKS does not list it."
)


class GuardedLoop(asyncio.SelectorEventLoop):
    """Connects only to allowed addresses, whoever named the host: the operator or a broker."""

    def __init__(self) -> None:
        super().__init__()
        self.transports: WeakSet[asyncio.Transport] = WeakSet()
        # The latest failure that the client may be retrying without a word.
        self.failure: Exception | None = None
        # The URL's own host and port, which the client goes to first.
        self._first: addresses.Endpoint | None = None
        self.forbidden = self.create_future()
        # Failures are reported through the deliveries. asyncio's own reports could quote a login.
        self.set_exception_handler(lambda loop, context: None)

    async def create_connection(self, factory: Any, host: str, port: int, *, ssl: Any = None) -> Any:  # type: ignore[override]
        endpoint = addresses.Endpoint(host, port)
        self._first = self._first or endpoint
        try:
            return await self._connect(factory, endpoint, ssl)
        except OSError as error:
            advertised = Refused(f"A broker that it advertises cannot be reached. {client.in_words(error)}")
            self.failure = error if endpoint == self._first else advertised
            raise

    async def _connect(self, factory: Any, endpoint: addresses.Endpoint, ssl: Any) -> Any:
        candidates = await self.run_in_executor(None, addresses.allowed_addresses, endpoint)
        if not candidates and not self.forbidden.done():
            self.forbidden.set_result(None)
        failure: OSError = PermissionError()
        for address in candidates:
            try:
                async with asyncio.timeout(options.webhook_timeout_seconds / len(candidates)):
                    transport, protocol = await super().create_connection(
                        factory, address, endpoint.port, ssl=ssl, server_hostname=endpoint.host if ssl else None
                    )
            except OSError as error:
                failure = error
            else:
                self.transports.add(transport)
                return transport, protocol
        raise failure


def loop() -> GuardedLoop:
    return cast(GuardedLoop, asyncio.get_running_loop())


def is_running() -> bool:
    """Whether the caller is a stream's client."""
    with suppress(RuntimeError):
        return isinstance(loop(), GuardedLoop)
    return False


# asyncio warns whenever a broker closes a connection that was upgraded to TLS.
logging.getLogger("asyncio").addFilter(lambda record: not is_running())


def as_refusal(error: Exception) -> Refused:
    return error if isinstance(error, Refused) else Refused(client.in_words(error))


class Session:
    def __init__(self, publisher: Publisher) -> None:
        self.publisher, self._loop = publisher, GuardedLoop()

    def run(self, work: Coroutine[Any, Any, None], deadline: float, before_wait: client.BeforeWait) -> None:
        """Raises `Refused` or `OSError`. After either, close the session."""
        self._loop.failure = None
        task = self._loop.create_task(work)
        if not self._wait(task, PROMPT_SECONDS):
            before_wait()
            self._wait(task, deadline - monotonic())
        if self._loop.forbidden.done():
            raise Refused(NOT_ALLOWED)
        if not task.done():
            raise self._loop.failure or TimeoutError
        error = ConnectionResetError() if task.cancelled() else task.exception()
        if isinstance(error, Refused | OSError):
            raise error
        if error:
            # The clients' parsers raise all sorts, and their messages could quote the server.
            raise Refused(f"Its answer was not understood: {type(error).__name__}.")

    def close(self) -> None:
        """Drop the sockets first: what was not acknowledged must not go out later, behind its own retry."""
        self._drop()
        self._loop.run_until_complete(
            asyncio.wait([self._loop.create_task(self.publisher.close())], timeout=CLOSE_SECONDS)
        )
        self._drop()
        self._loop.close()

    def _wait(self, task: asyncio.Task[None], seconds: float) -> bool:
        ends = [task, self._loop.forbidden]
        done, _ = self._loop.run_until_complete(
            asyncio.wait(ends, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        )
        return bool(done)

    def _drop(self) -> None:
        for transport in list(self._loop.transports):
            transport.abort()
        self._loop.transports.clear()
        tasks = asyncio.all_tasks(self._loop)
        for task in tasks:
            task.cancel()
        self._loop.run_until_complete(asyncio.wait(tasks, timeout=CLOSE_SECONDS) if tasks else asyncio.sleep(0))


_idle: dict[str, tuple[Session, float]] = {}
_idle_lock = Lock()


def keep(name: str, session: Session) -> None:
    with _idle_lock:
        _idle[name] = session, monotonic()


def take(name: str) -> Session | None:
    with _idle_lock:
        return _idle.pop(name)[0] if name in _idle else None


def close_idle(seconds: float = IDLE_SECONDS) -> None:
    with _idle_lock:
        old = [_idle.pop(name)[0] for name, (_, since) in list(_idle.items()) if monotonic() - since >= seconds]
    for session in old:
        session.close()
