"""Rebuilding the index in place, a batch for each event, so that search answers throughout."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from msgspec.structs import asdict, replace

from ledger import access, db, entities
from ledger.db import locks
from ledger.errors import InvalidTransition
from ledger.formats.ids import new_id
from ledger.reading import Event
from ledger.recorder import WorkflowEvent, record
from moderation.content.search import events, index_writer, loader
from moderation.content.search.models import Rebuild

REBUILD = access.permission("search.rebuild", "Rebuild the search index", roles=[access.OPERATOR])
STAGES = {"all": loader.TYPES} | {name: [name] for name in loader.TYPES}
BATCH = 500
# A rebuild that has not moved for this long no longer stands in the way of a new one.
STALLED = timedelta(minutes=10)
_LAST_STREAM = b"\xff" * 16


@transaction.atomic
def start(*, entity_type: str = "all") -> Rebuild:
    locks.serialize("search rebuild")
    if Rebuild.objects.filter(status=Rebuild.Status.RUNNING, updated_at__gt=timezone.now() - STALLED).exists():
        raise InvalidTransition("A rebuild is already running.")
    run_id, stages = new_id(), STAGES[entity_type]
    _record(events.RebuildRequested(run_id, entity_type, 0, dict.fromkeys(stages, 0), stages[0], ""))
    return entities.get(Rebuild, run_id)


def do_step(event: Event) -> None:
    asked: events.RebuildRequested = event.data
    if entities.lock(Rebuild, asked.run_id).version != event.stored.aggregate_version:
        return
    after = bytes.fromhex(asked.after)
    # From the chain heads, which are there even while a state table is empty.
    streams = [head.stream for head in entities.heads_after(after, BATCH, asked.stage)]
    last = streams[-1] if len(streams) == BATCH else _LAST_STREAM
    db.rows(index_writer.SQL["remove_strays"], {"after": after, "last": last, "type": asked.stage, "kept": streams})
    index_writer.index(streams)

    totals = asked.totals | {asked.stage: asked.totals[asked.stage] + len(streams)}
    done = replace(asked, step=asked.step + 1, totals=totals, after="")
    stages = STAGES[asked.entity_type]
    if last != _LAST_STREAM:
        _record(replace(done, after=last.hex()))
    elif asked.stage != stages[-1]:
        _record(replace(done, stage=stages[stages.index(asked.stage) + 1]))
    else:
        _record(events.RebuildCompleted(**asdict(done)))


def _record(step: events.RebuildStep) -> None:
    key = f"search.rebuild:{step.run_id}:{step.step}"
    record(WorkflowEvent(step.run_id, step, idempotency_key=key, expected_version=step.step))
