"""Judging events with the running automations, and bringing their counts up to date first.

The table of entries always covers the log from its beginning, and grows only while something asks for a count. Where
it is far behind, a job fills it, and takes over the automations that count until it has caught up.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from uuid import UUID

from django.db.models import Max, Min, QuerySet

from ledger import entities, reading
from ledger.db import locks
from ledger.delivery import selection
from ledger.delivery.handlers import StoppedBefore, caused_by
from ledger.jobs import runner
from ledger.jobs import services as jobs
from ledger.jobs.kinds import job
from ledger.jobs.models import Job
from ledger.log import tree
from ledger.models import EventKind, LogEntry
from ledger.reading import Event
from moderation.automation import entries, events, language, measures, permissions, subjects
from moderation.automation.judge import Judge, Known
from moderation.automation.models import Automation

EVENT_TYPES = sorted({*entries.KINDS, *subjects.event_types(language.triggers())})
CATCH_UP = "count_history"
PAGE = 500
# Each act holds its locks until the transaction ends, and writers and moderators wait for those.
ACTS_AT_ONCE = 10


def running() -> list[Judge]:
    positions = [kind.last_position for kind in selection.kinds() if kind.aggregate_type == events.AUTOMATION]
    latest = LogEntry.objects.filter(position=max(positions, default=-1))
    return _compiled(latest.values_list("event_id", flat=True).first())


def judge(
    page: Sequence[Event], judges: Sequence[Judge], keep_lease: Callable[[], None] = lambda: None
) -> StoppedBefore | None:
    """An act that holds off writers has a transaction to itself: a second such lock could deadlock with them."""
    earliest = min((each.since for each in judges), default=None)
    fresh = {event.stored.event_id: event for event in page if earliest and event.stored.created_at >= earliest}
    news = [each for each in subjects.of(list(fresh.values())) if not each.is_history]
    known: Known = {}
    found: defaultdict[subjects.Subject, list[Judge]] = defaultdict(list)
    for each in judges if news else ():
        for subject in each.matches(news, known):
            if subject.event.created_at >= each.since:
                found[subject].append(each)
    acts = 0
    for subject in sorted(found, key=lambda subject: subject.position):
        event = fresh[subject.event.event_id]
        acting = [each.automation for each in found[subject] if each.automation.status == Automation.Status.LIVE]
        is_exclusive = any(map(measures.holds_off_writers, acting))
        weight = ACTS_AT_ONCE if is_exclusive else len(acting)
        if acts and acts + max(weight, 1) > ACTS_AT_ONCE:
            return StoppedBefore(event)
        acts += weight
        if is_exclusive and acting[1:]:
            measures.lock_targets(acting, subject)
        for each in found[subject]:
            keep_lease()
            with caused_by(event):
                measures.record_match(each.automation, subject, each.held(subject, known))
    return None


def count_through(page: Sequence[Event]) -> bool:
    """Add the entries up to the page's end. Gives False if a job has that to do, and will judge the page."""
    locks.serialize(entries.LOCK)
    positions = [event.stored.position or 0 for event in page]
    # An event that is tried again can lie before all that an open job will judge.
    if catching_up().filter(params__first__lte=positions[0]).exists():
        return False
    # A page leaves out the events that wait behind a failed one, and those count too.
    kinds = EventKind.objects.filter(event_type__in=list(entries.KINDS)).values("id")
    uncounted = LogEntry.objects.filter(position__gte=entries.end(), position__lt=positions[-1], kind__in=kinds)
    gap = uncounted.exclude(position__in=positions).aggregate(start=Min("position"), last=Max("position"))
    missed: list[Event] = []
    if gap["start"] is not None:
        missed, reached = reading.page_of(entries.KINDS, gap["start"], gap["last"] + 1, PAGE)
        if reached <= gap["last"]:
            jobs.start(CATCH_UP, first=positions[0])
            return False
    entries.add(list({event.stored.position: event for event in (*missed, *page)}.values()))
    return True


def catching_up() -> QuerySet[Job]:
    return Job.objects.filter(kind=CATCH_UP, status__in=Job.OPEN)


@job(CATCH_UP, title="Count history for automations", permission=permissions.READ, persistent=True)
def catch_up(job: Job) -> bool:
    locks.serialize(entries.LOCK)
    first, job.total = job.params["first"], tree.size()
    page, reached = reading.page_of(EVENT_TYPES, max(job.done, min(entries.end(), first)), job.total, PAGE)
    entries.add(page)
    if left_to_it := [event for event in page if (event.stored.position or 0) >= first]:
        counting = [each for each in running() if each.needs_entries]
        if stopped := judge(left_to_it, counting, runner.keeping_lease(job)):
            reached = stopped.event.stored.position or 0
    # Not sooner: keeping the lease stores it, even if this batch then rolls back.
    job.done = reached
    return job.done >= job.total


@lru_cache(maxsize=1)
def _compiled(latest_change: UUID | None) -> list[Judge]:
    """Once for each change to any automation."""
    return [Judge(automation) for automation in entities.where(Automation.running, [events.AUTOMATION])]
