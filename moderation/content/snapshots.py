"""Bringing the ledger up to a snapshot of some content: the payload of the event that would create it."""

from datetime import datetime
from typing import Any

from ledger import entities, registry, schema
from ledger.errors import Invalid
from ledger.identity import merges
from ledger.recorder import NewEvent, record
from ledger.registry import EventType, Fields


def catch_up(aggregate_type: str, aggregate_id: str, snapshot: Fields, *, at: datetime, created_at: datetime) -> None:
    """Record the content if it is new, and else what differs. It has happened already, so no sanction refuses it."""
    created = _creating(aggregate_type)
    fields = schema.validated(created, snapshot, from_platform=True)[1]
    fields = {name: value for name, value in fields.items() if name in snapshot}
    name = (aggregate_type, aggregate_id)
    author_field = registry.contents()[aggregate_type].author
    author = fields.get(author_field, aggregate_id if author_field == "id" else None)
    if (state := entities.lock_names([name]).get(name)) is None:
        record(NewEvent(created.name, *name, snapshot, author, created_at, observed=True))
        return
    changes = ["updated", "moved"]
    if author not in (None, state.content_author) and state.content_author not in merges.accounts(str(author)):
        if f"{aggregate_type}.reassigned" not in registry.event_types:
            raise Invalid(f"The ledger has another author for this {state.noun}.", field=f"payload.{author_field}")
        changes.insert(0, "reassigned")
    known: dict[str, Any] = state.state()
    for kind in filter(None, (registry.event_types.get(f"{aggregate_type}.{change}") for change in changes)):
        given = {field: value for field, value in fields.items() if field in kind.field_names}
        if any(known.get(field) != value for field, value in given.items()):
            record(NewEvent(kind.name, *name, given, occurred_at=at, observed=True))
            known |= given


def _creating(aggregate_type: str) -> EventType:
    for kind in registry.event_types.values():
        if kind.aggregate_type == aggregate_type and kind.first and kind.platform:
            return kind
    raise Invalid(f"The {registry.noun(aggregate_type)} cannot come with a report. Send it first.", field="payload")
