"""Python subscribers. An app declares them in its `subscribers.py`."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeVar

from ledger import reading
from ledger.errors import Misconfigured
from ledger.formats.envelope import StoredEvent
from ledger.runtime import context
from ledger.runtime.hooks import Registry


@dataclass(frozen=True)
class StoppedBefore:
    """What a batch handler returns to commit its work so far, and so free its locks. It gets the rest again."""

    event: reading.Event


Function = Callable[[Any], StoppedBefore | None]
F = TypeVar("F", bound=Function)


@dataclass(frozen=True)
class Handler:
    name: str
    function: Function
    event_types: tuple[str, ...]
    # None for "now".
    start: int | None
    batch: bool
    imported: bool
    dormant_until: str | None = None
    # `send` runs in the transaction that moves the cursor.
    transactional: ClassVar[bool] = True
    pipelined: ClassVar[bool] = False

    def expect(self, page: Sequence[StoredEvent]) -> None:
        """A handler opens its events in its own transaction, never ahead."""

    def send(self, stored: Sequence[StoredEvent]) -> int | None:
        """Gives the position of the first event that it left for later, if any."""
        events = reading.opened([event for event in stored if self.imported or event.origin is None])
        with context.acting(recorded_by=f"system:{self.name}", actor_id=None, correlation_id=None, causation_id=None):
            if not self.batch:
                for event in events:
                    with caused_by(event):
                        self.function(event)
            elif events and isinstance(stopped := self.function(events), StoppedBefore):
                if stopped.event.stored.position not in [event.stored.position for event in events[1:]]:
                    raise Misconfigured("A batch can stop only before one of its own events, and not the first.")
                return stopped.event.stored.position
        return None

    def close(self) -> None:
        """A handler keeps nothing open between turns."""


registered: Registry[Handler] = Registry("subscriber")


def subscriber(
    name: str,
    *,
    event_types: Iterable[str],
    start: Literal["now", "beginning"] | int = "now",
    batch: bool = False,
    imported: bool | None = None,
    dormant_until: str | None = None,
) -> Callable[[F], F]:
    """Call a function with each sealed `reading.Event` of these types, such as `post.*`, in order per aggregate.

    It runs in the transaction that advances its cursor, so its database effects happen exactly once, and what it
    records is caused by the event. If it raises, that aggregate's events wait for a retry and the others go on.

    With `batch`, it takes a list of events in the order of their positions, and uses `caused_by` to record.
    `start` counts only the first time that the name is seen. `imported` is whether it also gets events that have
    an `origin`, which must start no workflow: by default only a read model does, which is a handler that starts
    at "beginning". With `dormant_until`, it is sent nothing from before the log's first event of that type.
    """

    def register(function: F) -> F:
        if not name or "/" in name:
            raise Misconfigured("A subscriber's name is one segment of a URL, so it cannot be empty or hold a slash.")
        if isinstance(event_types, str):
            raise Misconfigured(f"The event_types of the subscriber {name} must be a list.")
        if start not in ("now", "beginning") and not (isinstance(start, int) and start >= 0):
            raise Misconfigured(f'The subscriber {name} must start at "now", "beginning" or a position.')
        position = None if start == "now" else 0 if start == "beginning" else start
        takes_imported = start == "beginning" if imported is None else imported
        registered.add(
            name, Handler(name, function, tuple(event_types), position, batch, takes_imported, dormant_until)
        )
        return function

    return register


def caused_by(event: reading.Event) -> AbstractContextManager[None]:
    """What the block records has the event as its cause, and carries on its actor and correlation."""
    cause = event.stored
    return context.acting(
        actor_id=cause.actor_id, correlation_id=cause.correlation_id or cause.event_id, causation_id=cause.event_id
    )
