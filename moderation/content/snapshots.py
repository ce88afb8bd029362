"""Bringing the ledger up to a snapshot of some content: the payload of the event that would create it."""

from datetime import datetime
from typing import NamedTuple

from ledger import entities, registry, schema
from ledger.errors import Invalid
from ledger.identity import merges
from ledger.recorder import NewEvent, record
from ledger.registry import EventType, Fields


class Seen(NamedTuple):
    """The state that a snapshot shows: a version, less whatever took effect after `as_of`."""

    version: int
    as_of: datetime | None = None


def catch_up(aggregate_type: str, aggregate_id: str, snapshot: Fields, *, at: datetime, created_at: datetime) -> Seen:
    """Record the content if it is new, and else what differs. It has happened already, so no sanction refuses it."""
    created, name = _creating(aggregate_type), (aggregate_type, aggregate_id)
    fields = schema.validated(created, snapshot, from_platform=True)[1]
    fields = {field: value for field, value in fields.items() if field in snapshot}
    content = registry.contents()[aggregate_type]
    author = fields.get(content.author, aggregate_id if content.author == "id" else None)
    state = entities.lock_names([name]).get(name)
    if state is None or not state.has_begun:
        (receipt,) = record(NewEvent(created.name, *name, snapshot, author, created_at, observed=True))
        return Seen(receipt.aggregate_version)
    changes, present = ["updated", "moved"], state.state()
    if author not in (None, state.content_author) and state.content_author not in merges.accounts(str(author)):
        if f"{aggregate_type}.reassigned" not in registry.event_types:
            raise Invalid(f"The ledger has another author for this {state.noun}.", field=f"payload.{content.author}")
        changes.insert(0, "reassigned")
    if at >= state.created_at:
        version = _record_changes(name, changes, fields, present, at)
    else:
        # An event cannot take effect before the first, and there it would win the tie. So keep only its text, for
        # evidence, and say again what was there.
        at, kept = state.created_at, {*state.personal_fields, *(["private"] if fields.get("private") else [])}
        fields = {field: value for field, value in fields.items() if field in kept}
        version = _record_changes(name, ["updated"], fields, present, at)
        again = {field: present[field] for field in fields if field != "private"}
        _record_changes(name, ["updated"], again, entities.lock_names([name])[name].state(), at)
    return Seen(version, at if at < state.updated_at else None) if version else Seen(state.version)


def _record_changes(name: entities.Name, changes: list[str], fields: Fields, known: Fields, at: datetime) -> int:
    """Gives the last version that it recorded, or 0."""
    version = 0
    for kind in filter(None, (registry.event_types.get(f"{name[0]}.{change}") for change in changes)):
        given = {field: value for field, value in fields.items() if field in kind.field_names}
        if any(known.get(field) != value for field, value in given.items()):
            version = record(NewEvent(kind.name, *name, given, occurred_at=at, observed=True))[0].aggregate_version
            known = known | given
    return version


def _creating(aggregate_type: str) -> EventType:
    for kind in registry.event_types.values():
        if kind.aggregate_type == aggregate_type and kind.first and kind.platform:
            return kind
    raise Invalid(f"The {registry.noun(aggregate_type)} cannot come with a report. Send it first.", field="payload")
