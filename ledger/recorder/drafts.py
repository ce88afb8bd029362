"""What callers hand to the recorder, and its checked form. Nothing here touches the database."""

from datetime import datetime
from hashlib import sha256
from typing import Any, Self
from uuid import UUID

import msgspec
from msgspec import UNSET, UnsetType

from ledger import registry, schema
from ledger.errors import FutureVersion, Invalid, ReservedEventType, UnknownEventType
from ledger.formats import canonical, limits, times
from ledger.formats.ids import MAIN, SERVER_PREFIXES, checked_id, checked_member_id, stream_of
from ledger.payloads import Payload
from ledger.registry import EventType, Fields
from ledger.runtime.context import Context

# Idempotency keys of different namespaces never meet.
CALLER, WORKFLOW, IMPORT = "caller", "workflow", "import"
# A repeated request must supply the same of these. Each has a bit in `Draft.given`.
COMPARED = ("actor_id", "occurred_at", "correlation_id", "causation_id")


class NewEvent(msgspec.Struct):
    """A fact from the platform. docs/reference/api.md describes the fields."""

    event_type: str
    aggregate_type: str
    aggregate_id: str | int
    payload: Fields
    actor_id: str | int | None = None
    occurred_at: datetime | str | None = None
    idempotency_key: str | None = None
    expected_version: int | None = None
    correlation_id: str | UUID | None = None
    causation_id: str | UUID | None = None
    metadata: Fields | None = None
    schema_version: int | None = None
    fork_id: str | None = None
    # Left out, it is the actor. None says that the payload is nobody's.
    subject_id: str | int | UnsetType | None = UNSET
    # Whether it has happened on the platform already, so that no sanction could have stopped it.
    observed: bool | None = None

    @classmethod
    def from_json(cls, fields: object) -> Self:
        if not isinstance(fields, dict):
            raise Invalid("An event must be a JSON object.")
        try:
            return cls(**fields)
        except (TypeError, UnicodeError):
            if not _FIELDS.issuperset(fields):
                raise schema.unknown_field(fields, _FIELDS) from None
            raise Invalid(
                "Is required.", field=next(name for name in cls.__struct_fields__ if name not in fields)
            ) from None


_FIELDS = frozenset(NewEvent.__struct_fields__)


class WorkflowEvent(msgspec.Struct):
    """A step of one of ModLedger's own workflows. Its payload's class gives its type, which may be reserved."""

    aggregate_id: str
    payload: Payload
    # The operation's identity, such as "report.created:{report_id}".
    idempotency_key: str | None = None
    expected_version: int | None = None
    # By default these come from `ledger.runtime.context`.
    actor_id: str | None = None
    occurred_at: datetime | None = None
    correlation_id: str | None = None
    causation_id: str | None = None
    metadata: Fields | None = None
    observed: bool = False


class Draft(msgspec.Struct):
    """An event that is valid on its own, with its defaults filled in."""

    event_type: str
    aggregate_type: str
    aggregate_id: str
    fork_id: str
    stream: bytes
    # None for the platform's own types.
    kind: EventType | None
    data: Any
    # Empty for the platform's own types, which can take 40 times the room of their bytes.
    fields: Fields
    # The payload's canonical bytes, before any encryption.
    plain: bytes
    schema_version: int
    occurred_at: datetime
    created_at: datetime
    recorded_by: str
    actor_id: str | None = None
    correlation_id: str | None = None
    causation_id: str | None = None
    subject_id: str | None = None
    subject_is_default: bool = False
    metadata: bytes | None = None
    expected_version: int | None = None
    idempotency_key: str | None = None
    key_hash: bytes | None = None
    # A workflow's key that is the event's type and aggregate. It cannot have been used unless that aggregate exists.
    self_keyed: bool = False
    given: int = 0
    origin: str | None = None
    gated: bool = True
    observed: bool = False
    # Its place in the batch.
    index: int = 0
    # Set under the aggregate's lock, for gates: its state after this event, and whose each personal field is.
    state: Any = None
    owners: dict[str, str] | None = None
    # For an event from another ledger: whose each field was there, and a destroyed key's id for each erased one.
    source_owners: dict[str, str] | None = None
    erased: dict[str, str] | None = None

    @property
    def effective_at(self) -> datetime:
        """The time that gates judge it at."""
        return times.effective(self.occurred_at, self.created_at, self.state and self.state.created_at)

    @property
    def brings_text(self) -> bool:
        """Whether it makes or edits what a member shows to others. A member's own profile does not count."""
        content = self.state and self.aggregate_type != "user" and self.state.content
        return bool(content and self.owners and (content.text_from or content.text) in self.owners)

    def set_key(self, key: str, namespace: str) -> None:
        self.idempotency_key = key
        self.key_hash = key_hash(key, namespace, self.fork_id)


def key_hash(key: str, namespace: str, fork_id: str = MAIN) -> bytes:
    return sha256(f"{fork_id}\0{namespace}\0{key}".encode()).digest()[:16]


def drafted(event: NewEvent | WorkflowEvent, context: Context, now: datetime) -> Draft:
    draft = _from_platform(event, context, now) if isinstance(event, NewEvent) else _from_workflow(event, context, now)
    if event.occurred_at is not None:
        draft.occurred_at = times.moment(event.occurred_at, "occurred_at")
    draft.correlation_id = (
        context.correlation_id if event.correlation_id is None else checked_id(event.correlation_id, "correlation_id")
    )
    draft.causation_id = (
        context.causation_id if event.causation_id is None else checked_id(event.causation_id, "causation_id")
    )
    if event.metadata is not None and event.metadata != {}:
        draft.metadata = canonical.checked(event.metadata, "metadata")
    if event.expected_version is not None:
        draft.expected_version = _version(event.expected_version, "expected_version")
    draft.given = (
        (event.actor_id is not None)
        | (event.occurred_at is not None) << 1
        | (event.correlation_id is not None) << 2
        | (event.causation_id is not None) << 3
    )
    return draft


def _from_platform(event: NewEvent, context: Context, now: datetime) -> Draft:
    event_type = checked_id(event.event_type, "event_type")
    aggregate_type = checked_id(event.aggregate_type, "aggregate_type")
    check_id = checked_member_id if aggregate_type == "user" else checked_id
    aggregate_id = check_id(event.aggregate_id, "aggregate_id")
    fork_id = MAIN if event.fork_id is None else checked_id(event.fork_id, "fork_id")
    version = None if event.schema_version is None else _version(event.schema_version, "schema_version")
    kind = _platform_kind(event_type, aggregate_type)
    if kind:
        if event.subject_id not in (None, UNSET):
            raise Invalid("Is only for the platform's own event types.", field="subject_id")
        if not isinstance(event.payload, dict):
            raise Invalid("Must be a JSON object.", field="payload")
        data, fields = schema.validated(kind, _upcast_input(kind, version or 0, event.payload), from_platform=True)
        plain = canonical.encode(fields)
    elif version:
        raise FutureVersion("The platform's own event types have schema version 0.", field="schema_version")
    else:
        data, fields, plain = None, {}, canonical.checked(event.payload, "payload")
    stream = stream_of(aggregate_type, aggregate_id, fork_id)
    version = kind.version if kind else 0
    draft = Draft(
        event_type,
        aggregate_type,
        aggregate_id,
        fork_id,
        stream,
        kind,
        data,
        fields,
        plain,
        version,
        now,
        now,
        context.recorded_by,
    )
    draft.actor_id = context.actor_id if event.actor_id is None else checked_member_id(event.actor_id, "actor_id")
    if event.subject_id is UNSET:
        if kind is None and draft.actor_id and not draft.actor_id.startswith(SERVER_PREFIXES):
            draft.subject_id, draft.subject_is_default = draft.actor_id, True
    elif event.subject_id is not None:
        draft.subject_id = checked_member_id(event.subject_id, "subject_id")
    if event.observed is not None:
        if not isinstance(event.observed, bool):
            raise Invalid("Must be true or false.", field="observed")
        draft.observed = event.observed
    if event.idempotency_key is not None:
        draft.set_key(checked_id(event.idempotency_key, "idempotency_key"), CALLER)
    return draft


def _from_workflow(event: WorkflowEvent, context: Context, now: datetime) -> Draft:
    kind = registry.by_payload[type(event.payload)]
    aggregate_id = checked_id(event.aggregate_id, "aggregate_id")
    data, fields = schema.validated(kind, msgspec.to_builtins(event.payload), from_platform=False)
    stream = stream_of(kind.aggregate_type, aggregate_id)
    plain = canonical.encode(fields)
    draft = Draft(
        kind.name,
        kind.aggregate_type,
        aggregate_id,
        MAIN,
        stream,
        kind,
        data,
        fields,
        plain,
        kind.version,
        now,
        now,
        context.recorded_by,
    )
    draft.actor_id = context.actor_id if event.actor_id is None else checked_id(event.actor_id, "actor_id")
    draft.observed = event.observed
    if event.idempotency_key is not None:
        draft.set_key(event.idempotency_key, WORKFLOW)
        draft.self_keyed = event.idempotency_key == f"{draft.event_type}:{draft.aggregate_id}"
    return draft


def _platform_kind(event_type: str, aggregate_type: str) -> EventType | None:
    if registry.is_reserved(event_type, aggregate_type):
        raise ReservedEventType(f"Only its own workflow records {event_type}.", field="event_type")
    kind = registry.kind_of(event_type, aggregate_type)
    if aggregate_type in registry.aggregate_types and (kind is None or kind.aggregate_type != aggregate_type):
        raise UnknownEventType(
            f"The aggregate type {aggregate_type} has no event type {event_type}.", field="event_type"
        )
    if kind and kind.aggregate_type != aggregate_type:
        raise Invalid(f"{event_type} belongs to the aggregate type {kind.aggregate_type}.", field="aggregate_type")
    if "/" in aggregate_type:
        raise Invalid("Cannot hold a slash, because it is one segment of a URL.", field="aggregate_type")
    return kind


def _upcast_input(kind: EventType, version: int, fields: Fields) -> Fields:
    try:
        return schema.upcast(kind, version, fields)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise Invalid(f"Does not fit version {version} of {kind.name}.", field="payload") from None


def _version(value: object, field: str) -> int:
    if type(value) is not int or not 0 <= value <= limits.LAST_VERSION:
        raise Invalid(f"Must be a whole number from 0 to {limits.LAST_VERSION}.", field=field)
    return value
