"""Replay: rebuild state from the ledger, or only report where they differ. It records and sends nothing."""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from django.db import connection, transaction

from ledger import access, db, entities, registry
from ledger.aggregates import Aggregate
from ledger.errors import Forbidden, Invalid, NotFound
from ledger.formats import canonical, limits
from ledger.formats.ids import checked_id, stream_of
from ledger.jobs import kinds, ranges, runner, services
from ledger.jobs.models import Job, Range
from ledger.state import projection, state_tables
from ledger.store import heads
from ledger.store.heads import Head

SQL = db.queries(__file__, "replay", head=heads.COLUMNS)
RANGE_EVENTS = 3000
RANGE_ROWS = 20_000
BATCH_AGGREGATES = 4000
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


def _types(job: Job) -> list[str]:
    return [only] if (only := job.params.get("aggregate_type")) else sorted(registry.models())


def _counted(job: Job) -> list[str]:
    return [name for name in _types(job) if not is_secret(name)]


def _begin(job: Job) -> int:
    job.result = {"drifted": 0, "repaired": 0, "drift": []}
    if job.params.get("aggregate_id"):
        job.total, job.cursor["events"] = len(_counted(job)), 0
    else:
        ((job.total, job.cursor["events"]),) = db.rows(SQL["scope"], [_counted(job), _types(job)])
    return job.cursor["events"]


def _plan_chains(job: Job) -> Iterator[ranges.Cursor]:
    return ranges.streams(job.cursor["events"] // RANGE_EVENTS + 1)


def _replay_chains(job: Job, part: Range) -> bool:
    if only_id := job.params.get("aggregate_id"):
        batch = list(heads.claim([(job.params["aggregate_type"], only_id)]).values())
        _settle(job, part, batch, locked=batch)
        return True
    bounds = [bytes.fromhex(part.cursor[name]) for name in ("after", "last")]
    following = [Head(*row) for row in db.rows(SQL["chains"], [*bounds, _types(job), BATCH_AGGREGATES])]
    if not (page := next(limits.in_pages(following, size=_weight, budget=BATCH_BYTES), [])):
        return True
    suspects = _suspects(page, runner.keeping_lease(job))
    # Waiting only while holding nothing means that replay is never part of a deadlock with a live write.
    locked = heads.lock(suspects[:1]) | heads.lock_unless_busy(suspects[1:]) if suspects else {}
    busy = set(suspects) - locked.keys()
    batch = list(takewhile(lambda head: head.stream not in busy, page))
    _settle(job, part, batch, locked=[locked[head.stream] for head in batch if head.stream in locked])
    part.cursor["after"] = batch[-1].stream.hex()
    return len(batch) == len(following) < BATCH_AGGREGATES


def _weight(head: Head) -> int:
    """An aggregate's share of a batch, which ends at `BATCH_BYTES` of state or `BATCH_EVENTS` events."""
    return max(head.largest, head.version * BATCH_BYTES // BATCH_EVENTS)


def _suspects(page: Sequence[Head], each_page: Callable[[], None]) -> list[bytes]:
    """The streams whose rows seem wrong, as a live write can make them. No other is locked, so no writer waits."""
    stored = entities.stored_rows(page)
    in_step = [head for head in page if head.stream in stored and stored[head.stream].version == head.version]
    values_of = {model: attrgetter(*state_tables.table(model).names) for model in set(map(type, stored.values()))}
    sound = {
        stream
        for stream, state in projection.fold(in_step, each_page=each_page).items()
        if (values := values_of[type(state)])(state) == values(stored[stream])
    }
    return [head.stream for head in page if head.stream not in sound]


def _plan_tables(job: Job) -> Iterator[ranges.Cursor]:
    for aggregate_type in () if job.params.get("aggregate_id") else _types(job):
        first = _nth_id(aggregate_type, "", 0)
        while first is not None:
            end = _nth_id(aggregate_type, first, RANGE_ROWS)
            yield {"type": aggregate_type, "first": first, "end": end}
            first = end


def _nth_id(aggregate_type: str, first: str, skipped: int) -> str | None:
    found = db.rows(_on_table("nth_id", aggregate_type), [first, skipped])
    return found[0][0] if found else None


def _remove_strays(job: Job, part: Range) -> bool:
    """The rows that no event accounts for."""
    aggregate_type = part.cursor["type"]
    found = db.rows(_on_table("strays", aggregate_type), part.cursor | {"most": BATCH_AGGREGATES + 1})
    names = [(aggregate_type, row_id) for (row_id,) in found[:BATCH_AGGREGATES]]
    claimed = heads.claim(names) if names else {}
    # In the order of their ids, so that the list of drift does not depend on where a batch ends.
    strays = [head for name in names if not (head := claimed[stream_of(*name)]).version]
    _settle(job, part, strays, locked=strays)
    if len(found) > BATCH_AGGREGATES:
        part.cursor["first"] = found[-1][0]
    return len(found) <= BATCH_AGGREGATES


def _on_table(query: str, aggregate_type: str) -> str:
    return SQL[query].format(table=connection.ops.quote_name(registry.models()[aggregate_type]._meta.db_table))


def _settle(job: Job, part: Range, batch: Sequence[Head], *, locked: Sequence[Head]) -> None:
    repair, counted = not job.params.get("check"), set(_counted(job))
    drift = _reconcile(locked, repair=repair, each_page=runner.keeping_lease(job))
    part.done += sum(head.version > 0 and head.aggregate_type in counted for head in batch)
    drifted = len({(item.aggregate_type, item.aggregate_id) for item in drift})
    listed = [item.document() for item in drift[:DRIFT_LISTED]]
    _add(part.result, {"drifted": drifted, "repaired": drifted if repair else 0, "drift": listed})


def _merge(job: Job, part: Range) -> bool:
    if part.result:
        _add(job.result, part.result)
    return False


def _add(result: dict[str, Any], more: dict[str, Any]) -> None:
    result |= {name: result.get(name, 0) + more[name] for name in ("drifted", "repaired")}
    result["drift"] = [*result.get("drift", ()), *more["drift"]][:DRIFT_LISTED]


kinds.job("replay", title="Replay", permission=access.CHECK_STATE, cancel_permission=access.REPLAY)(
    ranges.Split(
        _begin,
        {"chains": ranges.Stage(_plan_chains, _replay_chains), "tables": ranges.Stage(_plan_tables, _remove_strays)},
        _merge,
    )
)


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
