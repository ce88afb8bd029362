"""Recording every registered event type that has a personal field, with a marker in each such field."""

from datetime import timedelta

import msgspec
from django.utils import timezone
from msgspec import inspect

from ledger import registry
from ledger.formats.ids import new_id
from ledger.identity.events import STAFF, USER
from ledger.recorder import WorkflowEvent, draft_all, record_drafts


def plant(marker, *, member_id, staff_id):
    """The member and the staff account exist. Gives the aggregates written to, by event type."""
    existing = {USER: member_id, STAFF: staff_id}
    planted = {}
    for kind in (kind for kind in registry.event_types.values() if kind.personal):
        # Each type gets an aggregate of its own, so that no later event overwrites what it put in the state.
        aggregate_id = existing.get(kind.aggregate_type) or new_id()
        if kind.aggregate_type not in existing:
            chain = [kind] if kind.first is not False else [_first_of(kind.aggregate_type), kind]
        else:
            chain = [] if kind.first else [kind]
        events = [
            WorkflowEvent(
                aggregate_id,
                _payload(step, marker, member_id, aggregate_id),
                actor_id=member_id,
                metadata={"address": marker},
            )
            for step in chain
        ]
        drafts = draft_all(events)
        for draft in drafts:
            # A planted suspension must not stop the next planted post.
            draft.gated = False
        record_drafts(drafts)
        planted[kind.name] = (kind.aggregate_type, aggregate_id)
    return planted


def _first_of(aggregate_type):
    kinds = registry.event_types.values()
    return next(kind for kind in kinds if kind.aggregate_type == aggregate_type and kind.first is not False)


def _payload(kind, marker, member_id, aggregate_id):
    kinds = [other for other in registry.event_types.values() if other.aggregate_type == kind.aggregate_type]
    owners = {mark.of for other in kinds for mark in other.personal.values()}
    known = dict.fromkeys([*owners, "resource_id", "target_id"], member_id) | {"target_type": USER}
    known[f"{kind.aggregate_type}_id"] = aggregate_id
    fields = {}
    for field in inspect.type_info(kind.payload).fields:
        if field.name in kind.personal:
            fields[field.name] = _value(field.type, f"{marker} {field.name}")
        elif field.name in known:
            fields[field.name] = known[field.name]
        elif field.required:
            fields[field.name] = _value(field.type, USER if field.name == "resource_type" else f"some-{field.name}")
    return msgspec.convert(fields, kind.payload)


def _value(of, text):
    match of:
        case inspect.Metadata():
            return _value(of.type, text)
        case inspect.UnionType():
            return _value(next(option for option in of.types if not isinstance(option, inspect.NoneType)), text)
        case inspect.StrType() | inspect.AnyType():
            return text
        case inspect.IntType() | inspect.FloatType():
            return 1
        case inspect.BoolType():
            return False
        case inspect.DateTimeType():
            return timezone.now() + timedelta(days=1)
        case inspect.LiteralType():
            return USER if USER in of.values else of.values[0]
        case inspect.EnumType():
            return next(iter(of.cls))
        case inspect.CollectionType():
            return [_value(of.item_type, text)]
        case inspect.DictType():
            return {"key": _value(of.value_type, text)}
        case inspect.StructType():
            return {field.name: _value(field.type, text) for field in of.fields}
    raise AssertionError(f"Teach this test to make a {of}")
