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
# Takes one event, and gives streams and lookup keys. If none of them exists, the check has nothing to deny.
Probe = Callable[["Draft"], Iterable[bytes]]


class Gate(NamedTuple):
    order: int
    name: str
    event_types: tuple[str, ...]
    personal: bool
    on_main: bool
    check: Check
    only_if: Probe | None


# For each gate, the events that it watches, each with what it probes for.
Watched = dict[Gate, list[tuple["Draft", list[bytes]]]]
_gates: Registry[Gate] = Registry("gate")


def gate(
    name: str,
    *,
    order: int,
    event_types: Iterable[str] = (),
    personal: bool = False,
    on_main: bool = True,
    only_if: Probe | None = None,
) -> Callable[[Check], Check]:
    """Register a check for event types such as `post.*`, or for every event that holds personal data.

    A fork does not follow main as it is now, so only gates on personal data judge its events.
    `only_if` saves the check's queries: all gates' probes are read in one round trip.
    """

    def register(check: Check) -> Check:
        made = Gate(order, name, tuple(event_types), personal, on_main, check, only_if)
        _gates.add(name, made, order=order)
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


def watched(drafts: Sequence[Draft]) -> Watched:
    by_gate: Watched = {}
    for draft in drafts:
        if draft.gated:
            for gate in watching(draft.event_type, bool(draft.owners)):
                if gate.on_main if draft.fork_id == MAIN else gate.personal:
                    by_gate.setdefault(gate, []).append((draft, list(gate.only_if(draft)) if gate.only_if else []))
    return by_gate


def enforce(by_gate: Watched, found: set[bytes]) -> None:
    for gate in sorted(by_gate):
        drafts = [draft for draft, probes in by_gate[gate] if not (gate.only_if and found.isdisjoint(probes))]
        for draft, reason in gate.check(drafts) if drafts else ():
            raise Denied(reason, gate=gate.name, index=draft.index)
