"""Jobs that are split into ranges, which any number of processes take.

The holder of the job's lease plans the ranges, works on them, and merges their results in order, so the job's result
does not depend on who did which. Helpers only work ahead of it. A range is held by its row lock for one batch, so one
whose helper is killed is free at once. It is offered only once: after any trouble it waits for its turn, and the holder
meets that trouble as a single process would, with the runner's retries.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction

from ledger import db
from ledger.errors import LedgerError, Unavailable
from ledger.formats import limits
from ledger.jobs import kinds, runner
from ledger.jobs.models import Job, Range
from ledger.runtime import context
from ledger.runtime.conf import options

SQL = db.queries(__file__, "ranges")
# A job with fewer events to read is over before help would be of use.
SHARED_FROM_EVENTS = 10_000
MERGED_AT_ONCE = 20
IDLE_SECONDS = 0.01

Cursor = dict[str, Any]
logger = logging.getLogger(__name__)


class Stage(NamedTuple):
    # Gives the first cursor of each range.
    plan: Callable[[Job], Iterable[Cursor]]
    # Does one short batch in any process, changes the range's cursor, `done` and result in place, and tells whether
    # the range is finished. It must not change the job.
    work: Callable[[Job, Range], bool]
    # Whether its ranges need all earlier ones to be finished.
    waits: bool = False


@dataclass(frozen=True)
class Split:
    """The step of a job that is done in ranges. Register it with `kinds.job`."""

    # Sets the job's total, cursor and result, and tells about how many events there are to read.
    begin: Callable[[Job], int]
    stages: Mapping[str, Stage]
    # Adds a finished range's result to the job's, in the order of the plan. True ends the job there.
    merge: Callable[[Job, Range], bool]
    # Runs once every range is merged, unless one ended the job.
    end: Callable[[Job], None] = lambda job: None

    def __call__(self, job: Job) -> bool:
        if "ranges_left" not in job.cursor:
            self._plan(job)
            if is_shared(job):
                return False
        worked = self._work_on_next(job)
        finished = _finished_in_order(job)
        for part in finished:
            job.done += part.done
            job.cursor["ranges_left"] -= 1
            if self.merge(job, part):
                db.rows(SQL["drop"], [job.id])
                return True
        if not job.cursor["ranges_left"]:
            self.end(job)
            return True
        if not (worked or finished):
            time.sleep(IDLE_SECONDS)
        return False

    def advance(self, job: Job, part: Range) -> None:
        """Do one batch of a range that this transaction has locked."""
        part.finished = self.stages[part.stage].work(job, part)
        part.save(update_fields=["cursor", "done", "result", "finished"])

    def _plan(self, job: Job) -> None:
        job.cursor, job.result, job.done = {}, {}, 0
        shared = self.begin(job) >= SHARED_FROM_EVENTS
        keep_lease, planned = runner.keeping_lease(job), 0
        for page in limits.in_pages(self._ranges(job, keep_lease), most=limits.PAGE_ROWS):
            planned += len(Range.objects.bulk_create(page))
        job.cursor |= {"ranges_left": planned, "shared": shared}

    def _ranges(self, job: Job, keep_lease: Callable[[], None]) -> Iterator[Range]:
        number = phase = 0
        for name, stage in self.stages.items():
            phase += stage.waits
            for cursor in stage.plan(job):
                keep_lease()
                yield Range(job_id=job.id, number=(number := number + 1), stage=name, phase=phase, cursor=cursor)

    def _work_on_next(self, job: Job) -> bool:
        """The first unfinished range, or one further on while a helper has that. False if none is free."""
        for part in Range.objects.raw(SQL["take"], {"job": job.id}):
            if part.is_first:  # type: ignore[attr-defined]
                self.advance(job, part)
                return True
            try:
                with transaction.atomic():
                    self.advance(job, part)
            except Unavailable:
                raise
            except LedgerError:
                # An earlier range may yet end the job, with a finding or with an error of its own.
                Range.objects.filter(pk=part.pk).update(offered=False)
            return True
        return False


def is_shared(job: Job) -> bool:
    """Whether help would speed it up."""
    return job.is_open and job.cursor.get("shared", False)


def are_on_offer(job_id: UUID | str) -> bool:
    return bool(db.rows(SQL["on_offer"], {"job": job_id}))


def help_with(job_id: UUID | str, *, pause: Callable[[], bool]) -> None:
    """Work on a job's ranges until none is on offer, or `pause` says so."""
    if (job := Job.objects.filter(id=job_id, status=Job.Status.RUNNING).first()) is None:
        return
    split, job.lease = kinds.registered[job.kind].step, None
    if not isinstance(split, Split):
        return
    try:
        with context.acting(**job.context), suppress(runner.LeaseLost, LedgerError, *db.OUTAGES):
            while not pause():
                if claimed := db.rows(SQL["claim"], {"job": job.id}):
                    while _help_once(split, job, claimed[0][0]) and not pause():
                        pass
                elif are_on_offer(job.id):
                    time.sleep(IDLE_SECONDS)
                else:
                    break
        # The job may have ended while this process held a range.
        with suppress(Unavailable, *db.OUTAGES):
            drop_leftovers()
    except Exception:
        logger.exception("A range of job %s (%s) crashed", job.id, job.kind)


def drop_leftovers() -> None:
    """Remove the ranges of jobs that were cancelled, failed or ended early."""
    db.rows(SQL["drop_leftovers"])


@transaction.atomic
def _help_once(split: Split, job: Job, range_id: int) -> bool:
    """Whether the range has more to do."""
    db.bound_transaction(options.lease_seconds)
    part = Range.objects.select_for_update(skip_locked=True).filter(id=range_id, finished=False).first()
    if part is None:
        return False
    split.advance(job, part)
    # This is a helper's fence: once the job has ended, the whole batch rolls back.
    if not db.rows(SQL["is_running"], [job.id]):
        raise runner.LeaseLost
    return not part.finished


def _finished_in_order(job: Job) -> list[Range]:
    """Take out the finished ranges that no unfinished one comes before."""
    taken = Range.objects.raw(SQL["take_finished"], {"job": job.id, "most": MERGED_AT_ONCE})
    return sorted(taken, key=lambda part: part.number)


def spans(start: int, end: int, length: int) -> Iterator[Cursor]:
    """Cursors for the log's positions from `start` up to `end`."""
    return ({"start": first, "end": min(first + length, end)} for first in range(start, end, length))


def streams(count: int, start: float = 0, end: float = 1) -> Iterator[Cursor]:
    """Cursors for equal parts of all streams, or of a share of them. Streams are hashes, so the parts are even."""
    shares = [*(start + (end - start) * number / count for number in range(count)), end]
    bounds = ["" if share == 0 else "ff" * 17 if share == 1 else f"{int(share * 2**64):016x}" for share in shares]
    return ({"after": after, "last": last} for after, last in pairwise(bounds))
