"""The ledger's own part of a member's export: their profile, the platform's events about them, and metadata."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from ledger.envelope import StoredEvent
from ledger.identity.events import USER
from ledger.keys.vault import key_id_of
from ledger.member_export import Item, events_of, section
from ledger.models import DataKey

PROFILE_EVENTS = ("user.registered", "user.updated")


@section("profile", title="Your profile", order=10)
def profile(member_id: str) -> Iterator[Item]:
    for event in events_of([(USER, member_id)], lambda stored: stored.event_type in PROFILE_EVENTS):
        yield Item({"event_type": event.stored.event_type, "at": event.stored.occurred_at, **(event.payload or {})})


@section("events", title="Other records about you", order=80)
def subject_events(member_id: str) -> Iterator[Item]:
    for event in events_of(_aggregates(_live_keys(member_id)), lambda stored: stored.subject_id == member_id):
        yield Item(_about(event.stored) | {"payload": event.payload})


@section("metadata", title="What was recorded with your actions", order=90)
def metadata(member_id: str) -> Iterator[Item]:
    keys = _live_keys(member_id)

    def is_theirs(stored: StoredEvent) -> bool:
        if stored.metadata is None or stored.actor_id not in (member_id, None):
            return False
        return stored.actor_id == member_id or keys.filter(key_id=key_id_of(stored.metadata.decode())).exists()

    for event in events_of(_aggregates(keys), is_theirs):
        yield Item(_about(event.stored) | {"metadata": event.metadata})


def _live_keys(member_id: str) -> QuerySet[DataKey]:
    return DataKey.objects.filter(owner=member_id, erased_at=None)


def _aggregates(keys: QuerySet[DataKey]) -> Iterator[tuple[str, str]]:
    names = ("aggregate_type", "aggregate_id")
    return keys.order_by(*names).values_list(*names).iterator()


def _about(event: StoredEvent) -> dict[str, Any]:
    return {
        "event_type": event.event_type,
        "aggregate_type": event.aggregate_type,
        "aggregate_id": event.aggregate_id,
        "at": event.occurred_at,
    }
