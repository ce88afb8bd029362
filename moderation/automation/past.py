"""Aggregates as they stood at a position of the log. Live and in rehearsal, that is the same state."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

from ledger import db, entities, reading
from ledger.aggregates import Aggregate
from ledger.entities import Name
from ledger.formats.ids import stream_of
from moderation.automation.models import Automation

SQL = db.queries(__file__, "history")
# An aggregate, and a version or a position.
Then = tuple[Name, int]


def versions(wanted: Collection[Then]) -> dict[Then, int]:
    """Of those that existed at their position."""
    if not (asked := list(wanted)):
        return {}
    rows = db.rows(SQL["versions"], [[stream_of(*name) for name, _ in asked], [position for _, position in asked]])
    return {asked[place - 1]: version for place, version in rows}


def at_positions(wanted: Collection[Then]) -> dict[Then, Aggregate]:
    found = versions(wanted)
    states = at_versions((name, version) for (name, _), version in found.items())
    return {then: states[then[0], version] for then, version in found.items() if (then[0], version) in states}


def at_versions(wanted: Iterable[Then]) -> dict[Then, Aggregate]:
    by_name = defaultdict(set)
    for name, version in wanted:
        by_name[name].add(version)
    states = {}
    for state in entities.at_versions({name: min(some) for name, some in by_name.items()}) if by_name else ():
        name = (state.aggregate_type, state.id)
        states[name, state.version], last = state, max(by_name[name])
        if state.version == last:
            continue
        later = state.copy()
        for event in reading.history(*name, first=state.version + 1):
            later.advance(event.fact())
            if later.version in by_name[name]:
                states[name, later.version] = later.copy()
            if later.version == last:
                break
    return states


@lru_cache(maxsize=16)
def automation_at(automation_id: str, version: int) -> Automation | None:
    """Kept, because each of its decisions asks, and its lists can have 10,000 words. Do not change it."""
    return entities.from_events(Automation, automation_id, version=version)
