"""Who is acting, and because of what. The recorder stamps it on each event."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import msgspec

# What imported events carry as `recorded_by`.
IMPORTED = "system:import"


class Context(msgspec.Struct, frozen=True):
    actor_id: str | None = None
    recorded_by: str = "system:python"
    correlation_id: str | None = None
    causation_id: str | None = None


_NOBODY = Context()
_current = ContextVar("ledger_context", default=_NOBODY)
current = _current.get
_moment: ContextVar[datetime | None] = ContextVar("ledger_moment", default=None)


@contextmanager
def setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def acting(**changes: str | None) -> AbstractContextManager[None]:
    """Change some of the context's fields for the block."""
    return setting(_current, msgspec.structs.replace(current(), **changes))


def snapshot() -> dict[str, str | None]:
    """The context as JSON, for `acting(**snapshot)` in another process."""
    return msgspec.structs.asdict(current())


def actor() -> str:
    """Who answers for the current act: the actor, or else the credential."""
    context = current()
    return context.actor_id or context.recorded_by


def now() -> datetime:
    """The time at which services act."""
    return _moment.get() or datetime.now(UTC)


def as_of(moment: datetime) -> AbstractContextManager[None]:
    """Date the block's steps, for a history that is generated or brought from elsewhere."""
    return setting(_moment, moment)
