"""The SQL of a write: event, chain head, outbox entry and idempotency key."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import msgspec

from ledger import __version__, db
from ledger.formats.envelope import COLUMNS, NO_HASH, StoredEvent, content_bytes
from ledger.formats.ids import new_id, uuid_bytes
from ledger.recorder.drafts import Draft
from ledger.recorder.receipts import Receipt

SQL = db.queries(__file__, "writing", columns=", ".join(COLUMNS))
_APPEND_ONE = f"SELECT {SQL['append']}"
# In COPY's binary format a UUID is its 16 bytes, so it is sent as bytea.
_EVENT_TYPES = (
    *("bytea", "text", "text", "text", "text", "int4", "timestamptz", "timestamptz"),
    *("text",) * 8,
    *("bytea", "bytea", "bytea", "int4", "bytea", "bytea"),
)
_KEY_TYPES = ("bytea", "bytea", "int2")


def unchained(draft: Draft) -> StoredEvent:
    """The draft as a row, not yet encrypted or given a place in its chain."""
    return StoredEvent(
        new_id(),
        draft.fork_id,
        draft.aggregate_type,
        draft.aggregate_id,
        draft.event_type,
        draft.schema_version,
        draft.occurred_at,
        draft.created_at,
        draft.actor_id,
        draft.subject_id,
        draft.idempotency_key,
        draft.correlation_id,
        draft.causation_id,
        __version__,
        draft.recorded_by,
        draft.origin,
        draft.plain,
        None,
        draft.stream,
        0,
        NO_HASH,
        NO_HASH,
    )


def write_one(draft: Draft) -> Receipt | None:
    """As `write_few`, for an event that needs nothing read first and nothing written beside it."""
    event = unchained(draft)
    ((answer,),) = db.rows(_APPEND_ONE, _arguments(draft, event, draft.expected_version), hot=True)
    return answer and _receipt(event, answer)


def write_few(
    events: Sequence[tuple[Draft, StoredEvent, int]],
    beside: Sequence[db.Statement],
    *,
    only_if: db.Statement = ("true", ()),
) -> list[Receipt]:
    """Chain and store events of main, each at an expected version, and run other writes in the same statement.

    Those select from `appended`. It has no row, and there are no receipts, if the condition fails or a key or a version
    is in the way. Some of several events may be stored by then, so the caller rolls back.
    """
    values = [value for event in events for value in _arguments(*event)]
    for _, params in (only_if, *beside):
        values += params
    query = _appending(len(events), only_if[0], *(step for step, _ in beside))
    # Longer ones come in too many shapes to keep prepared.
    rows = db.rows(query, values, hot=len(events) == 1)
    return [_receipt(event, answer) for row in rows for (_, event, _), answer in zip(events, row, strict=True)]


def write_many(written: Iterable[tuple[Draft, StoredEvent]]) -> None:
    """Store chained events. The heads that exist are locked; a new one that exists by now is a lost race."""
    keys = []

    def rows() -> Iterator[db.Row]:
        for draft, event in written:
            event_id = uuid_bytes(event.event_id)
            if draft.key_hash:
                keys.append((draft.key_hash, event_id, draft.given))
            yield event_id, *msgspec.structs.astuple(event)[1:-1]

    # Before the keys: every write takes its heads first.
    db.copy(SQL["copy_events"], _EVENT_TYPES, rows())
    if keys:
        db.copy(SQL["copy_keys"], _KEY_TYPES, keys)


@lru_cache(maxsize=256)
def _appending(events: int, condition: str, *steps: str) -> str:
    return SQL["append_with_steps"].format(
        calls=", ".join([SQL["append"]] * events),
        condition=condition,
        steps="".join(f", step{n} AS ({step})" for n, step in enumerate(steps)),
    )


def _arguments(draft: Draft, event: StoredEvent, expected: int | None) -> db.Row:
    return content_bytes(event), event.payload, event.metadata, draft.stream, expected, draft.key_hash, draft.given


def _receipt(event: StoredEvent, answer: bytes) -> Receipt:
    return Receipt(event.event_id, int.from_bytes(answer[:4]), answer[4:].hex(), event.created_at)
