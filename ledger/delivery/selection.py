"""Which events a subscriber wants, as the log's kinds, so that an index finds them."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from ledger import access, db, registry
from ledger.delivery import handlers

SQL = db.queries(__file__, "selection")
WEBHOOK_VIEW = access.RoleView(access.PLATFORM)


class Kind(NamedTuple):
    id: int
    aggregate_type: str
    event_type: str
    last_position: int


class Selection(NamedTuple):
    kind_ids: list[int]
    # The position after the last wanted event.
    end: int
    # Nothing is wanted from before the first event of these kinds.
    awaited_ids: Sequence[int] = ()


def kinds() -> list[Kind]:
    return [Kind(*row) for row in db.rows(SQL["kinds"], hot=True)]


def select(among: Sequence[Kind], subscriber_id: str, chosen_types: Sequence[str] | None) -> Selection:
    """`chosen_types` is None for a handler, whose types are in the code."""
    awaited = handlers.registered[subscriber_id].dormant_until if chosen_types is None else None
    awaited_ids = [kind.id for kind in among if kind.event_type == awaited]
    if awaited and not awaited_ids:
        return Selection([], 0)
    patterns = handlers.registered[subscriber_id].event_types if chosen_types is None else tuple(chosen_types)
    wanted = [
        kind
        for kind in among
        if matches(kind.event_type, patterns)
        and (chosen_types is None or _may_leave(kind.aggregate_type, kind.event_type))
    ]
    end = max((kind.last_position + 1 for kind in wanted), default=0)
    return Selection([kind.id for kind in wanted], end, awaited_ids)


def unmatched(among: Sequence[Kind], chosen_types: Sequence[str]) -> dict[str, str]:
    """A warning for each pattern that brings it nothing. The platform's own types count once one is recorded."""
    known = {(kind.aggregate_type, kind.name) for kind in registry.event_types.values()}
    known.update((kind.aggregate_type, kind.event_type) for kind in among)
    sent = sorted({name for aggregate_type, name in known if _may_leave(aggregate_type, name)})
    warnings = {}
    for pattern in chosen_types:
        if any(matches(name, (pattern,)) for name in sent):
            continue
        if any(matches(name, (pattern,)) for name in registry.event_types):
            warnings[pattern] = "matches only events that are never sent, as the platform may not read them."
        else:
            hint = "".join(f" Did you mean {name}?" for name in get_close_matches(pattern, sent, n=1, cutoff=0.7))
            warnings[pattern] = f"matches no built-in event type, and none recorded so far.{hint}"
    return warnings


def _may_leave(aggregate_type: str, event_type: str) -> bool:
    return WEBHOOK_VIEW.has_perm(registry.read_permission(aggregate_type, event_type))


@lru_cache(maxsize=65536)
def matches(event_type: str, patterns: tuple[str, ...]) -> bool:
    """Only `*` is special, since the platform's own types may hold any character."""
    return any(fnmatchcase(event_type, re.sub(r"[?[]", r"[\g<0>]", pattern)) for pattern in patterns)
