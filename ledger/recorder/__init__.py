"""The recorder: the only way that domain state changes."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from django.db import transaction

from ledger import db, entities, registry
from ledger.db import units
from ledger.db.units import unit_of_work
from ledger.errors import Denied, IdempotencyConflict, LedgerError, TooLarge, Unavailable, VersionConflict
from ledger.events import WriteDenied
from ledger.formats import limits, oversize
from ledger.formats.ids import MAIN, new_id, operation_key
from ledger.recorder import appender, optimistic, receipts
from ledger.recorder.drafts import Draft, NewEvent, WorkflowEvent, drafted
from ledger.recorder.receipts import Receipt
from ledger.runtime import context
from ledger.store import heads

__all__ = [
    "NewEvent",
    "Receipt",
    "WorkflowEvent",
    "operation_key",
    "record",
    "record_drafts",
    "record_steps",
    "unit_of_work",
]

# A reason is up to 40 kB, and a batch of this many must fit the limit on bytes.
STEPS_AT_ONCE = limits.BATCH_EVENTS // 4


def record(*events: NewEvent | WorkflowEvent) -> list[Receipt]:
    """Record events, all or none, in the caller's transaction if there is one. Gives a receipt for each."""
    if len(events) > limits.BATCH_EVENTS:
        raise oversize.BatchTooLarge
    return record_drafts(draft_all(events))


@unit_of_work
def record_steps(*steps: WorkflowEvent, at: datetime | None = None) -> Any:
    """Record any number of a service's events, at one moment and under its actor. Gives the first one's new state."""
    moment, actor = at or context.now(), context.actor()
    for step in steps:
        step.occurred_at, step.actor_id = moment, step.actor_id or actor
    for start in range(0, len(steps), STEPS_AT_ONCE):
        record(*steps[start : start + STEPS_AT_ONCE])
    model = registry.model_of(registry.by_payload[type(steps[0].payload)].aggregate_type) if steps else None
    return model and entities.get(model, steps[0].aggregate_id)


def draft_all(events: Iterable[NewEvent | WorkflowEvent]) -> list[Draft]:
    acting, now = context.current(), datetime.now(UTC)
    drafts: list[Draft] = []
    size = 0
    try:
        for event in events:
            draft = drafted(event, acting, now)
            size += len(draft.plain) + len(draft.metadata or b"")
            if size > limits.BATCH_BYTES:
                raise TooLarge("A batch holds at most 16 MiB.")
            drafts.append(draft)
    except LedgerError as error:
        error.index = len(drafts)
        raise
    return drafts


def record_drafts(drafts: Sequence[Draft]) -> list[Receipt]:
    """The second half of `record`, for importers that adjust their drafts first."""
    for index, draft in enumerate(drafts):
        draft.index = index
    try:
        receipt = optimistic.append(drafts[0]) if len(drafts) == 1 else None
        recorded = [receipt] if receipt else _in_a_transaction(drafts)
    except Denied as denial:
        _record_denial(denial, drafts[denial.index or 0])
        raise
    except (VersionConflict, IdempotencyConflict):
        # The optimistic attempt has committed the head that it made to lock a new aggregate.
        if len(drafts) == 1 and not db.in_transaction():
            heads.drop_if_empty(drafts[0].stream)
        raise
    except Unavailable:
        # Django replaces a lost connection only if a transaction was open on it.
        db.forget_dropped_connection()
        raise
    except db.OUTAGES as error:
        db.forget_dropped_connection()
        raise Unavailable from error
    if not transaction.get_autocommit():
        receipts.await_commit(recorded)
    return recorded


def _in_a_transaction(drafts: Sequence[Draft]) -> list[Receipt]:
    # A refusal writes nothing, so the caller's unit of work can go on after one.
    if unit := units.current():
        return appender.append(drafts, unit) if drafts else []
    return unit_of_work(_in_a_transaction)(drafts)


def _record_denial(denial: Denied, draft: Draft) -> None:
    # A fork is for trying things out, and never changes main's log.
    if draft.fork_id != MAIN:
        return
    denied = WriteDenied(
        gate=denial.details["gate"],
        reason=denial.message,
        proposed_event_type=draft.event_type,
        proposed_aggregate_type=draft.aggregate_type,
        proposed_aggregate_id=draft.aggregate_id,
    )
    (record_of_it,) = draft_all(
        [WorkflowEvent(new_id(), denied, actor_id=draft.actor_id, correlation_id=draft.correlation_id)]
    )
    record_of_it.gated = False
    with db.separate_connection():
        record_drafts([record_of_it])
