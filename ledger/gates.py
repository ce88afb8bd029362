"""Gates: ordered policy checks that run under a write's locks, just before it is stored."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ledger.errors import Denied
from ledger.formats.ids import MAIN
from ledger.runtime.hooks import Registry

if TYPE_CHECKING:
    from ledger.recorder.drafts import Draft

# Takes all of a batch's events that it watches, so that one query can judge them. Yields those that it denies,
# each with a reason. The reason is recorded in the clear, so it must not quote anybody's text.
Check = Callable[[Sequence["Draft"]], Iterable[tuple["Draft", str]]]


class Gate(NamedTuple):
    order: int
    name: str
    event_types: tuple[str, ...]
    personal: bool
    in_forks: bool
    check: Check


_gates: Registry[Gate] = Registry("gate")


def gate(
    name: str, *, order: int, event_types: Iterable[str] = (), personal: bool = False, in_forks: bool = False
) -> Callable[[Check], Check]:
    """Register a check for event types such as `post.*`, or for every event that holds personal data.

    A fork does not follow main as it is now, so only gates on personal data, and those `in_forks`, judge its events.
    """

    def register(check: Check) -> Check:
        _gates.add(name, Gate(order, name, tuple(event_types), personal, personal or in_forks, check), order=order)
        watching.cache_clear()
        return check

    return register


def remove(name: str) -> None:
    del _gates[name]
    watching.cache_clear()


@lru_cache(maxsize=1024)
def watching(event_type: str, personal: bool) -> tuple[Gate, ...]:
    return tuple(
        gate
        for gate in _gates.values()
        if (personal and gate.personal) or any(fnmatchcase(event_type, pattern) for pattern in gate.event_types)
    )


def enforce(drafts: Sequence[Draft]) -> None:
    watched: dict[Gate, list[Draft]] = {}
    for draft in drafts:
        if draft.gated:
            for gate in watching(draft.event_type, bool(draft.owners)):
                if gate.in_forks or draft.fork_id == MAIN:
                    watched.setdefault(gate, []).append(draft)
    for gate in sorted(watched):
        for draft, reason in gate.check(watched[gate]):
            denial = Denied(reason, gate=gate.name)
            denial.index = draft.index
            raise denial
