"""What keeps an aggregate from a retention policy, or a deleted file from its removal."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from ledger import retention
from ledger.entities import Name
from ledger.formats.ids import stream_of
from ledger.models import DataKey
from privacy.models import Hold
from privacy.scope import coverage


class Fate(NamedTuple):
    aggregate_type: str
    id: str
    # Whether an open case, an unresolved report or a pending appeal rests on it.
    disputed: bool
    # Empty if any of its data is free to go.
    holds: list[Hold]
    owners: set[str]

    @property
    def verdict(self) -> Literal["due", "held", "disputed"]:
        return "disputed" if self.disputed else "held" if self.holds else "due"


def live_keys(names: Collection[Name]) -> list[DataKey]:
    streams = [stream_of(*name) for name in names]
    return list(DataKey.objects.filter(stream__in=streams, erased_at=None).defer("wrapped"))


def of(names: Collection[Name]) -> list[Fate]:
    """For those of a page of aggregates that still hold personal data, in order."""
    keys = live_keys(names)
    holds = coverage.holds_by_key(keys, whole_aggregates=True)
    by_name: dict[Name, list[DataKey]] = {}
    for key in keys:
        by_name.setdefault(coverage.name_of(key), []).append(key)
    disputed = retention.in_dispute(set(by_name))
    # The key with the fewest holds is the first to go.
    return [
        Fate(*name, name in disputed, min((holds[key.key_id] for key in its), key=len), {key.owner for key in its})
        for name, its in sorted(by_name.items())
    ]
