"""Channels, and the frames that sealed events give on them. Apps register theirs in a `channels` module."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from django.utils import timezone

from ledger import db, registry
from ledger.errors import Invalid
from ledger.formats import limits
from ledger.formats.envelope import StoredEvent
from ledger.formats.ids import checked_id
from ledger.runtime.hooks import Registry
from ledger.store import event_store

SQL = db.queries(__file__, "live")
PAGE_EVENTS = 1000
Ids = dict[str, Any]


class Frame(msgspec.Struct):
    """All that a socket is ever sent. Its payload holds ids, types and counts, never anybody's text."""

    type: str
    channel: str | None
    payload: Ids
    position: int | None = None
    event_id: str | None = None
    occurred_at: datetime = msgspec.field(default_factory=timezone.now)
    schema_version: int = 1

    def text(self) -> str:
        return msgspec.json.encode(self).decode()


@dataclass(frozen=True)
class Family:
    """The channel `NAME`, or with `subjects` the channels `NAME:{id}`. The former's subject is ""."""

    name: str
    frame_type: str
    watches: Callable[[registry.EventType], bool]
    # Takes a staff account or token, and a subject.
    allows: Callable[[Any, str], bool]
    # Takes watched events and the subjects that somebody follows. Yields (event, subject, payload), in order.
    describe: Callable[[Sequence[StoredEvent], Collection[str]], Iterable[tuple[StoredEvent, str, Ids]]]
    subjects: bool = True
    # A subject's payload as it stands. It is sent on subscribing, in place of whatever was missed.
    snapshot: Callable[[str], Ids] | None = None
    # The aggregates that a subject's events are on, so that a long absence costs no search of the log.
    streams: Callable[[str], list[bytes]] | None = None


class Channel(NamedTuple):
    family: Family
    subject: str

    @property
    def name(self) -> str:
        return f"{self.family.name}:{self.subject}" if self.family.subjects else self.family.name


families: Registry[Family] = Registry("family of channels")


def register(family: Family) -> None:
    families.add(family.name, family)


def channel_named(name: str) -> Channel:
    prefix, colon, subject = name.partition(":")
    family = families.get(prefix)
    if family is None or family.subjects != bool(colon):
        known = ", ".join(sorted(Channel(family, "{id}").name for family in families.values()))
        raise Invalid(f"There is no such channel. Choose from: {known}.", field="subscribe")
    return Channel(family, checked_id(subject, "subscribe") if colon else "")


def page(channels: Collection[Channel], start: int, end: int) -> tuple[list[Frame], int]:
    """The channels' frames for some positions from `start` and before `end`, and the position to go on from."""
    followed: dict[Family, set[str]] = {}
    for family, subject in channels:
        followed.setdefault(family, set()).add(subject)
    watched = {
        family: {name for name, kind in registry.event_types.items() if family.watches(kind)} for family in followed
    }
    wanted: dict[str, Any] = {"start": start, "end": end, "rows": PAGE_EVENTS}
    only, *others = channels
    if not others and only.family.streams and end - start > 10 * PAGE_EVENTS:
        entries = db.rows(SQL["of_streams"], wanted | {"streams": only.family.streams(only.subject)})
    else:
        entries = db.rows(SQL["of_types"], wanted | {"types": list(set().union(*watched.values()))})
    positions = [position for position, _ in next(limits.in_pages(entries, size=lambda entry: entry[1]), [])]
    events = [
        each for each in event_store.at_positions(positions) if registry.kind_of(each.event_type, each.aggregate_type)
    ]
    frames = [
        Frame(family.frame_type, Channel(family, subject).name, ids, event.position, event.event_id, event.occurred_at)
        for family, subjects in followed.items()
        for event, subject, ids in family.describe([e for e in events if e.event_type in watched[family]], subjects)
        if subject in subjects
    ]
    frames.sort(key=lambda frame: frame.position or 0)
    return frames, end if len(positions) == len(entries) < PAGE_EVENTS else positions[-1] + 1
