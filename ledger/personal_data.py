"""The ledger's own part of a member's export: their profile, the platform's events about them, and metadata."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from ledger import registry
from ledger.formats.envelope import StoredEvent
from ledger.identity.events import USER
from ledger.keys import ciphertext
from ledger.keys.vault import key_id_of
from ledger.member_export import Item, events_naming, events_of, section
from ledger.models import DataKey

PROFILE_EVENTS = ("user.registered", "user.updated")


@section("profile", title="Your profile", order=10)
def profile(member_id: str) -> Iterator[Item]:
    for event in events_of([(USER, member_id)], lambda stored: stored.event_type in PROFILE_EVENTS):
        yield Item({"event_type": event.stored.event_type, "at": event.stored.occurred_at, **(event.payload or {})})


@section("events", title="Other records about you", order=80)
def subject_events(member_id: str) -> Iterator[Item]:
    for event in chain(
        events_naming("actor_id", member_id, ciphertext.lacks_subject),
        events_naming("subject_id", member_id, lambda stored: True),
    ):
        if event.payload is not None:
            yield Item(_about(event.stored) | {"payload": event.payload})


@section("metadata", title="What was recorded with your actions", order=90)
def metadata(member_id: str) -> Iterator[Item]:
    """Metadata is the actor's. With no actor it is the subject's, or else the author's."""
    keys = DataKey.objects.filter(owner=member_id, erased_at=None, aggregate_type__in=list(registry.aggregate_types))
    names = ("aggregate_type", "aggregate_id")

    def is_authors(stored: StoredEvent) -> bool:
        if stored.metadata is None or stored.actor_id or stored.subject_id:
            return False
        return keys.filter(key_id=key_id_of(stored.metadata.decode())).exists()

    for event in chain(
        events_naming("actor_id", member_id, lambda stored: stored.metadata is not None),
        events_naming("subject_id", member_id, lambda stored: stored.metadata is not None and not stored.actor_id),
        events_of(keys.order_by(*names).values_list(*names).iterator(), is_authors),
    ):
        if event.metadata is not None:
            yield Item(_about(event.stored) | {"metadata": event.metadata})


def _about(event: StoredEvent) -> dict[str, Any]:
    return {
        "event_type": event.event_type,
        "aggregate_type": event.aggregate_type,
        "aggregate_id": event.aggregate_id,
        "at": event.occurred_at,
    }
