"""Replay: rebuild state from the ledger, or only report where they differ. It records and sends nothing."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec
from django.db import transaction

from ledger import access, entities, registry
from ledger.aggregates import Aggregate
from ledger.errors import Forbidden, Invalid, NotFound
from ledger.formats import canonical, limits
from ledger.formats.ids import MAIN, checked_id, stream_of
from ledger.jobs import kinds, runner, services
from ledger.jobs.models import Job
from ledger.models import ChainHead
from ledger.state import projection, state_tables
from ledger.store import heads
from ledger.store.heads import Head

BATCH_AGGREGATES = 1000
BATCH_EVENTS = 20_000
BATCH_BYTES = 32 * 1024 * 1024
# A job's result lists this many differences, and counts all.
DRIFT_LISTED = 200
ROW = "(row)"
UNCOUNTED = "What only privacy officers may read is covered, but left out of the count of entities done."


class Drift(NamedTuple):
    aggregate_type: str
    aggregate_id: str
    field: str
    stored: Any
    expected: Any

    def document(self) -> dict[str, Any]:
        """For a job's result, which outlives erasure, and which operators read."""
        model = registry.models()[self.aggregate_type]
        if self.field in model.confidential_columns():
            return self._asdict() | {"stored": None, "expected": None, "personal": True}
        return msgspec.to_builtins(self._asdict(), enc_hook=canonical.as_text) | {"personal": False}


def is_secret(aggregate_type: str | None) -> bool:
    """Whether only privacy officers read the type. An operator may not learn which of these exist, or how many."""
    model = registry.model_of(aggregate_type or "")
    return model is not None and set(model.readers) == {access.PRIVACY_OFFICER}


def count_note(params: dict[str, Any]) -> str:
    """What to say beside a job's count, if its scope has secret types."""
    return UNCOUNTED if not params.get("aggregate_type") or is_secret(params["aggregate_type"]) else ""


def may_name(by: access.Principal, aggregate_type: str) -> bool:
    """Whether they may check or replay one entity of the type, which tells them that it exists."""
    return not is_secret(aggregate_type) or by.has_perm(registry.read_permission(aggregate_type))


def require_naming(by: access.Principal, aggregate_type: str) -> None:
    if not may_name(by, aggregate_type):
        raise Forbidden("Your role may check or replay this type only as a whole, without an id.")


def params_for(
    aggregate_type: str | None = None, aggregate_id: str | None = None, *, check: bool = False
) -> dict[str, Any]:
    """A replay job's parameters, once they are known to name something."""
    if aggregate_id is not None and aggregate_type is None:
        raise Invalid("Is required with an id.", field="aggregate_type")
    if aggregate_type is not None and registry.model_of(aggregate_type) is None:
        raise Invalid(
            f"Has no state to replay. Choose from: {', '.join(sorted(registry.models()))}.", field="aggregate_type"
        )
    if aggregate_type is not None and aggregate_id is not None:
        head = heads.of(aggregate_type, checked_id(aggregate_id, "aggregate_id"))
        if not head.version and not entities.stored_rows([head]):
            raise NotFound(f"There is no such {aggregate_type}.", field="aggregate_id")
    return {"aggregate_type": aggregate_type, "aggregate_id": aggregate_id, "check": check}


def start(
    *, by: access.Principal, aggregate_type: str | None = None, aggregate_id: str | None = None, check: bool = False
) -> Job:
    access.require(by, access.CHECK_STATE if check else access.REPLAY)
    if aggregate_type is not None and aggregate_id is not None:
        require_naming(by, aggregate_type)
    return services.start("replay", **params_for(aggregate_type, aggregate_id, check=check))


@transaction.atomic
def preview(aggregate_type: str, aggregate_id: str) -> list[Drift]:
    return _reconcile(list(heads.claim([(aggregate_type, aggregate_id)]).values()), repair=False)


@kinds.job("replay", title="Replay", permission=access.CHECK_STATE, cancel_permission=access.REPLAY)
def replay(job: Job) -> bool:
    """First every chain in scope, then each table for rows that no event accounts for."""
    only_type, only_id = job.params.get("aggregate_type"), job.params.get("aggregate_id")
    types = [only_type] if only_type else sorted(registry.models())
    counted = [name for name in types if not is_secret(name)]
    if not job.cursor:
        job.result = {"drifted": 0, "repaired": 0, "drift": []}
        job.cursor = {"after": "", "tables": types}
        chains = ChainHead.objects.filter(fork_id=MAIN, version__gt=0, aggregate_type__in=counted)
        job.total = len(counted) if only_id else chains.count()
    if only_type and only_id:
        batch, job.cursor["tables"] = list(heads.claim([(only_type, only_id)]).values()), []
    elif "after" in job.cursor:
        batch = _next_chains(job.cursor, types)
    else:
        batch = _next_orphans(job.cursor)
    repair = not job.params.get("check")
    drift = _reconcile(batch, repair=repair, each_page=runner.keeping_lease(job))
    drifted = len({(item.aggregate_type, item.aggregate_id) for item in drift})
    job.done += sum(head.version > 0 and head.aggregate_type in counted for head in batch)
    job.result["drifted"] += drifted
    job.result["repaired"] += drifted if repair else 0
    job.result["drift"] += [item.document() for item in drift[: DRIFT_LISTED - len(job.result["drift"])]]
    return not job.cursor["tables"]


def _next_chains(cursor: dict[str, Any], types: list[str]) -> list[Head]:
    following = heads.after(bytes.fromhex(cursor["after"]), BATCH_AGGREGATES, types)
    page = next(limits.in_pages(following, size=_weight, budget=BATCH_BYTES), [])
    if not page:
        del cursor["after"]
        return []
    # Waiting only while holding nothing means that replay is never part of a deadlock with a live write.
    locked = heads.lock([page[0].stream]) | heads.lock_unless_busy([head.stream for head in page[1:]])
    batch = [locked[head.stream] for head in takewhile(lambda head: head.stream in locked, page)]
    cursor["after"] = batch[-1].stream.hex()
    return batch


def _weight(head: Head) -> int:
    """An aggregate's share of a batch, which ends at `BATCH_BYTES` of state or `BATCH_EVENTS` events."""
    return max(head.largest, head.version * BATCH_BYTES // BATCH_EVENTS)


def _next_orphans(cursor: dict[str, Any]) -> list[Head]:
    aggregate_type = cursor["tables"][0]
    rows = registry.models()[aggregate_type].objects.order_by("id").values_list("id", flat=True)
    ids = list((rows.filter(id__gt=cursor["id"]) if "id" in cursor else rows)[: BATCH_AGGREGATES * 5])
    if ids:
        cursor["id"] = ids[-1]
    else:
        cursor.pop("id", None)
        cursor["tables"] = cursor["tables"][1:]
    streams = {stream_of(aggregate_type, row_id): row_id for row_id in ids}
    known = heads.among(streams)
    strays = [
        (aggregate_type, row_id)
        for stream, row_id in streams.items()
        if not (stream in known and known[stream].version)
    ]
    return [head for head in heads.claim(strays).values() if not head.version]


def _reconcile(locked: Sequence[Head], *, repair: bool, each_page: Callable[[], None] | None = None) -> list[Drift]:
    stored = entities.stored_rows(locked)
    expected = projection.fold([head for head in locked if head.version], each_page=each_page)
    drift: list[Drift] = []
    for head in locked:
        drift += _differences(head, stored.get(head.stream), expected.get(head.stream))
    if repair:
        drifted = {stream_of(item.aggregate_type, item.aggregate_id) for item in drift}
        state_tables.store([state for stream, state in expected.items() if stream in drifted])
        for stream in drifted - expected.keys():
            state_tables.table(type(stored[stream])).remove([stored[stream].id])
    return drift


def _differences(head: Head, stored: Aggregate | None, expected: Aggregate | None) -> list[Drift]:
    name = (head.aggregate_type, head.aggregate_id)
    if stored is None or expected is None:
        presence = ["missing" if state is None else "present" for state in (stored, expected)]
        return [] if stored is expected else [Drift(*name, ROW, *presence)]
    values = (
        (field, getattr(stored, field), getattr(expected, field)) for field in state_tables.table(type(stored)).names
    )
    return [Drift(*name, field, ours, right) for field, ours, right in values if ours != right]
