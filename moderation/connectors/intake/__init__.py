"""Bringing the ledger in line with a platform's records."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from ledger.recorder import unit_of_work
from ledger.runtime import context
from moderation.connectors import links, records
from moderation.connectors.intake import content, flags, sanctions
from moderation.connectors.intake.batch import Batch
from moderation.connectors.models import Connection


@unit_of_work
def take(
    connection: Connection, found: Sequence[records.Record], *, seen_at: datetime | None, is_backfill: bool = False
) -> Batch:
    """`seen_at` is when the request for them began, or None for a webhook's, whose age nobody knows."""
    batch = Batch(connection, seen_at, is_backfill)
    everything = list(_with_evidence(found))

    def of(kind: Any) -> list[Any]:
        return [one for one in everything if isinstance(one, kind)]

    reported = {
        one.ref
        for flag in of(records.Flag)
        if not flag.outcome
        for one in flag.evidence
        if isinstance(one, records.Entity)
    }
    with context.acting(
        recorded_by=batch.recorder_of(batch.now), actor_id=None, correlation_id=None, causation_id=None
    ):
        content.take_entities(batch, of(records.Entity), reported)
        content.take_deletions(batch, of(records.Deletion))
        sanctions.take_restrictions(batch, of(records.Restriction))
        sanctions.take_warnings(batch, of(records.Warned))
        flags.take(batch, of(records.Flag))
        flags.take_closed(batch, of(records.FlagClosed))
        content.take_unlisted(batch, of(records.Unlisted))
    batch.wanted.update(one.target for one in of(records.Fetch))
    links.want(connection.id, batch.wanted)
    return batch


def _with_evidence(found: Iterable[records.Record]) -> Iterator[records.Record]:
    for one in found:
        if isinstance(one, records.Flag):
            yield from one.evidence
        yield one
