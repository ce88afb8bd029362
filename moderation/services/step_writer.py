"""How moderation's services record: at one moment, under one actor, and with no words about erased members."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime

from django.utils import timezone

from ledger import erasure
from ledger.errors import Invalid
from ledger.formats import limits
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import context

# A reason is up to 40 kB, and a full batch of those must fit the recorder's limit.
CHUNK_EVENTS = limits.BATCH_EVENTS // 4

_moment: ContextVar[datetime | None] = ContextVar("moderation_moment", default=None)


def now() -> datetime:
    return _moment.get() or timezone.now()


@contextmanager
def as_of(moment: datetime) -> Iterator[None]:
    """Date the block's steps, for a history that is generated or brought from elsewhere."""
    token = _moment.set(moment)
    try:
        yield
    finally:
        _moment.reset(token)


def write(events: Sequence[WorkflowEvent], *, at: datetime | None = None) -> None:
    """Record any number of events. The caller's transaction makes them all or none."""
    moment, actor = at or now(), context.actor()
    for event in events:
        event.occurred_at, event.actor_id = moment, event.actor_id or actor
    for start in range(0, len(events), CHUNK_EVENTS):
        record(*events[start : start + CHUNK_EVENTS])


def required(text: str | None, field: str = "reason") -> str:
    if not text or not text.strip():
        raise Invalid("Is required.", field=field)
    return text


def about(member_id: str | None, text: str | None) -> str | None:
    """The text, unless the member was erased: the ledger would deny it, and the step must still be possible."""
    return None if member_id and erasure.is_member_erased(member_id) else text
