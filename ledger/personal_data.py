"""The part of a member's export that follows from the marks that erasure goes by, in any app's events.

Those are the owners of data keys, `Personal` fields, `subject_id` and metadata.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import cache
from itertools import chain, groupby
from typing import Any, NamedTuple

from django.utils.text import capfirst
from django.utils.translation import gettext, gettext_noop
from msgspec.structs import asdict

from ledger import entities, registry
from ledger.formats import canonical, limits
from ledger.formats.envelope import StoredEvent
from ledger.formats.ids import SERVER_PREFIXES
from ledger.identity import merges
from ledger.identity.events import USER
from ledger.keys import ciphertext
from ledger.keys.vault import key_id_of
from ledger.member_export import (
    Item,
    Withheld,
    events_naming,
    events_of,
    readable,
    section,
    sections,
    withheld,
)
from ledger.models import DataKey
from ledger.reading import Event

STATES_TOGETHER = 50
PROFILE_EVENTS = {"user.registered": gettext_noop("Registered"), "user.updated": gettext_noop("Changed")}

withheld.add(
    "others",
    Withheld(
        gettext_noop("Who reported you, what they wrote, who decided, and all else that is another person's"),
        gettext_noop("It is their data, even where it mentions you."),
    ),
    order=0,
)
withheld.add(
    "forks",
    Withheld(
        gettext_noop("What staff wrote in trial copies of the ledger"),
        gettext_noop("A trial changes nothing in the community's records."),
    ),
    order=90,
)


class Step(NamedTuple):
    """An event that concerns the member."""

    event: Event
    # The personal fields that are under the member's keys.
    text: dict[str, Any]
    details: dict[str, Any]

    def withheld_as(self) -> Withheld | None:
        rules = (rule for rule in withheld.values() if self.event.stored.event_type in rule.event_types)
        return next((rule for rule in rules if rule.when(self.event)), None) if self.text else None


@section("profile", title=gettext_noop("Your profile"), order=10, presents=PROFILE_EVENTS)
def profile(member_id: str) -> Iterator[Item]:
    for event in events_of([(USER, member_id)], lambda stored: stored.event_type in PROFILE_EVENTS):
        fields = {"event_type": event.stored.event_type, "at": event.stored.occurred_at, **(event.payload or {})}
        shown = readable(fields, "event_type", erased=event.erased)
        yield Item(fields, heading=gettext(PROFILE_EVENTS[event.stored.event_type]), shown=shown)


@section("history", title=gettext_noop("What else happened"), order=70)
def history(member_id: str) -> Iterator[Item]:
    """All of the member's text that is not withheld, whatever the other sections hold, and what became of it."""
    presented = {name for other in sections.values() for name in other.presents}
    for step in _steps(member_id, registry.event_types):
        if step.withheld_as():
            continue
        stored, payload = step.event.stored, step.details | step.text
        by = _role_of(stored.actor_id, member_id)
        fields = _about(stored) | {"by": by, "payload": payload}
        if stored.event_type in presented:
            yield Item(fields, shown={})
        else:
            shown = _place(stored) | {"by": by and capfirst(gettext(by))} | readable(payload, erased=step.text)
            yield Item(fields, heading=_heading(stored), shown=shown)


@section("events", title=gettext_noop("Other records about you"), order=80)
def subject_events(member_id: str) -> Iterator[Item]:
    for event in chain(
        events_naming("actor_id", member_id, ciphertext.lacks_subject),
        events_naming("subject_id", member_id, lambda stored: True),
    ):
        if event.payload is not None:
            yield _record(event.stored, "payload", event.payload)


@section("metadata", title=gettext_noop("What was recorded with your actions"), order=90)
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
            yield _record(event.stored, "metadata", event.metadata)


@section("withheld", title=gettext_noop("What is withheld, and why"), order=100, by_person=True)
def what_is_withheld(member_id: str) -> Iterator[Item]:
    event_types = {name for rule in withheld.values() for name in rule.event_types}
    steps = (step for account in merges.accounts(member_id) for step in _steps(account, event_types))
    counts = Counter(rule.what for step in steps if (rule := step.withheld_as()))
    for name, rule in withheld.items():
        if counts[rule.what] or not rule.event_types:
            fields = {"name": name, "what": rule.what, "why": rule.why, "records": counts.get(rule.what)}
            yield Item(
                fields, heading=gettext(rule.what), shown={"why": gettext(rule.why), "records": fields["records"]}
            )


def _steps(member_id: str, event_types: Collection[str]) -> Iterator[Step]:
    """Those of these types, in the aggregates where the member has or had a key."""
    types = {kind.aggregate_type for name, kind in registry.event_types.items() if name in event_types}
    keys = DataKey.objects.filter(owner=member_id, aggregate_type__in=types)
    rows = keys.order_by("aggregate_type", "aggregate_id").values_list("aggregate_type", "aggregate_id", "key_id")
    keyed = ((name, {row[2] for row in some}) for name, some in groupby(rows.iterator(), lambda row: row[:2]))
    for page in map(dict, limits.in_pages(keyed, most=STATES_TOGETHER)):
        authored = {name for name, state in entities.find_all(page).items() if state.content_author == member_id}
        for event in events_of(page, lambda stored: stored.event_type in event_types):
            name = (event.stored.aggregate_type, event.stored.aggregate_id)
            if step := _step(event, member_id, page[name], is_author=name in authored):
                yield step


def _step(event: Event, member_id: str, key_ids: set[str], *, is_author: bool) -> Step | None:
    """None unless it has their text, or is about their content, or names them as the owner of its aggregate's text."""
    kind, stored, payload = event.kind, event.stored, event.payload
    if kind is None or payload is None or not stored.schema_version:
        return None
    text = {name: payload[name] for name in _fields_under(key_ids, event, kind)}
    owners, described = _fields_of(kind.aggregate_type)
    # A type with a permission of its own is for staff: that somebody opened a held file would give the hold away.
    if not text and (kind.read_permission or not (is_author or member_id in map(payload.get, owners))):
        return None
    # Any other field might name a reporter, so only times are given, and what describes the member's own content.
    details = {
        name: value if isinstance(value, datetime) else payload.get(name)
        for name, value in asdict(event.data).items()
        if name not in kind.personal and (isinstance(value, datetime) or (is_author and name in described))
    }
    return Step(event, text, details)


def _fields_under(key_ids: set[str], event: Event, kind: registry.EventType) -> list[str]:
    """The personal fields that were encrypted under any of these keys."""
    if not ciphertext.is_encrypted(event.stored):
        return []
    sealed = canonical.decode(event.stored.payload)[ciphertext.MARK]
    theirs = [name for name, value in sealed.items() if key_id_of(value) in key_ids]
    # Where all are theirs, go by today's names: an upcaster may have changed them.
    names = kind.personal if len(theirs) == len(sealed) else theirs
    return [name for name in names if (event.payload or {}).get(name) is not None or name in event.erased]


@cache
def _fields_of(aggregate_type: str) -> tuple[set[str], set[str]]:
    """The fields that name the owners of its text, and the others of its first event that name no member."""
    kinds = [kind for kind in registry.event_types.values() if kind.aggregate_type == aggregate_type]
    owners = {mark.of for kind in kinds for mark in kind.personal.values() if mark.of}
    members = {name for kind in kinds for name, mark in kind.ids.items() if mark.of_member}
    described = {name for kind in kinds if kind.first for name in kind.field_names}
    return owners, described - owners - members - {f"{aggregate_type}_id"}


def _role_of(actor_id: str | None, member_id: str) -> str | None:
    """None where a program acted, since it may have done so for anybody."""
    if actor_id is None or actor_id.startswith(SERVER_PREFIXES):
        return "staff" if actor_id and actor_id.startswith("staff:") else None
    return "you" if actor_id == member_id else "somebody else"


def _record(event: StoredEvent, name: str, values: dict[str, Any]) -> Item:
    shown = _place(event) | {"details": values}
    return Item(_about(event) | {name: values}, heading=_heading(event), shown=shown)


def _heading(event: StoredEvent) -> str:
    kind = registry.kind_of(event.event_type, event.aggregate_type)
    return capfirst(gettext(kind.says) if kind else event.event_type.replace(".", " ").replace("_", " "))


def _place(event: StoredEvent) -> dict[str, Any]:
    return {
        "at": event.occurred_at,
        "concerns": f"{capfirst(gettext(registry.noun(event.aggregate_type)))} {event.aggregate_id}",
    }


def _about(event: StoredEvent) -> dict[str, Any]:
    return {
        "event_type": event.event_type,
        "aggregate_type": event.aggregate_type,
        "aggregate_id": event.aggregate_id,
        "at": event.occurred_at,
    }
