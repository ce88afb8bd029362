"""The SQL of a write: event, chain head, outbox entry and idempotency key."""

from collections.abc import Sequence
from functools import cache

import msgspec

from ledger import __version__, db
from ledger.formats.envelope import COLUMNS, NO_HASH, StoredEvent, content_bytes
from ledger.formats.ids import new_id, uuid_bytes
from ledger.recorder.drafts import Draft
from ledger.recorder.receipts import Receipt

SQL = db.queries(__file__, "writing", columns=", ".join(COLUMNS))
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
    """As `write_few`, for the commonest write."""
    event = unchained(draft)
    ((answer,),) = db.rows(_appending(1), _arguments(draft, event, draft.expected_version), hot=True)
    return answer and _receipt(event, answer)


def write_few(
    events: Sequence[tuple[Draft, StoredEvent, int | None]], beside: Sequence[db.Statement] = ()
) -> list[Receipt | None]:
    """Chain and store events of main, each at an expected version, and run other writes in the same statement.

    An event whose key or version is in the way has no receipt.
    """
    query = _appending(len(events))
    values: list[object] = []
    if beside:
        query = f"WITH {', '.join(f'step{n} AS ({step})' for n, (step, _) in enumerate(beside))} {query}"
        values = [value for _, params in beside for value in params]
    for draft, event, expected in events:
        values += _arguments(draft, event, expected)
    # Longer ones come in too many shapes to keep prepared.
    (answers,) = db.rows(query, values, hot=len(events) == 1)
    return [answer and _receipt(event, answer) for (_, event, _), answer in zip(events, answers, strict=True)]


def write_many(written: Sequence[tuple[Draft, StoredEvent]]) -> None:
    """Store chained events. The heads that exist are locked; a new one that exists by now is a lost race."""
    rows = [(uuid_bytes(event.event_id), *msgspec.structs.astuple(event)[1:-1]) for _, event in written]
    # Before the keys: every write takes its heads first.
    db.copy(SQL["copy_events"], _EVENT_TYPES, rows)
    keys = [
        (draft.key_hash, row[0], draft.given) for (draft, _), row in zip(written, rows, strict=True) if draft.key_hash
    ]
    if keys:
        db.copy(SQL["copy_keys"], _KEY_TYPES, keys)


@cache
def _appending(events: int) -> str:
    return f"SELECT {', '.join([SQL['append']] * events)}"


def _arguments(draft: Draft, event: StoredEvent, expected: int | None) -> db.Row:
    return content_bytes(event), event.payload, event.metadata, draft.stream, expected, draft.key_hash, draft.given


def _receipt(event: StoredEvent, answer: bytes) -> Receipt:
    return Receipt(event.event_id, int.from_bytes(answer[:4]), answer[4:].hex(), event.created_at)
