"""The unit of work: a transaction that remembers what it has locked, and starts again when it loses a race."""

from collections.abc import Callable, Collection, Iterator
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, transaction

from ledger import db
from ledger.db import locks
from ledger.errors import Unavailable

P = ParamSpec("P")
T = TypeVar("T")
ATTEMPTS = 8


class GuardsBusy(db.LostRace):
    """An erasure, hold or sanction is under way. Try again."""

    guards: set[locks.Guard]


class Unit:
    def __init__(self) -> None:
        # By stream: the head and the state of each aggregate that it has locked.
        self.locked: dict[bytes, tuple[Any, Any]] = {}
        # The members and threads of those aggregates. Its next guarded read takes them.
        self.guards: set[locks.Guard] = set()
        self.exclusive: set[locks.Guard] = set()
        # The data keys that its writes were encrypted under.
        self.key_ids: set[str] = set()


def current() -> Unit | None:
    """None inside a plain `atomic` block, even within a unit: that savepoint could roll back unseen."""
    blocks = connections[DEFAULT_DB_ALIAS].atomic_blocks
    return getattr(blocks[-1], "unit", None) if blocks else None


def enclosing() -> Iterator[Unit]:
    return (block.unit for block in connections[DEFAULT_DB_ALIAS].atomic_blocks if hasattr(block, "unit"))


def exclusive(guards: Collection[locks.Guard]) -> None:
    """Take guards alone. Do it in one call, before any aggregate is locked."""
    locks.exclusive(guards)
    if unit := current():
        unit.exclusive.update(guards)


def unit_of_work(service: Callable[P, T]) -> Callable[P, T]:
    """Decorate a service. It runs again from the start if it loses a race, so it must change only the database.

    Called from another such service, it joins that one's unit. Otherwise it is a transaction or a savepoint.
    """

    @wraps(service)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        if outer := current():
            with _block(outer, savepoint=False):
                return service(*args, **kwargs)
        awaited: set[locks.Guard] = set()
        take = locks.shared
        for _ in range(ATTEMPTS):
            try:
                with _block(unit := Unit(), savepoint=True):
                    # Their exclusive holder may want our aggregates next, so wait while holding none.
                    take(awaited)
                    return service(*args, **kwargs)
            except GuardsBusy as busy:
                awaited |= busy.guards | unit.exclusive
                # Two units that shared a guard, and then each wanted it alone, would deadlock.
                take = locks.exclusive if unit.exclusive else take
            except db.LostRace:
                continue
        raise Unavailable("Other writers kept getting there first. Try again.")

    return run


def _block(unit: Unit, *, savepoint: bool) -> transaction.Atomic:
    block: Any = transaction.atomic(savepoint=savepoint)
    block.unit = unit
    return block
