"""Judging new events, off the write path."""

from functools import lru_cache
from uuid import UUID

from ledger import entities
from ledger.delivery import selection
from ledger.delivery.handlers import caused_by, subscriber
from ledger.models import LogEntry
from ledger.reading import Event
from moderation.automation import entries, events, language, measures, subjects
from moderation.automation.judge import Judge, Known
from moderation.automation.models import Automation

EVENT_TYPES = sorted({*entries.KINDS, *subjects.event_types(language.triggers())})


@subscriber("automations", event_types=EVENT_TYPES, start="beginning", batch=True, dormant_until=events.STARTED)
def judge_new_events(page: list[Event]) -> None:
    entries.add(page)
    judges = _running(_latest_change())
    earliest = min((judge.automation.since or judge.automation.created_at for judge in judges), default=None)
    fresh = {event.stored.event_id: event for event in page if earliest and event.stored.created_at >= earliest}
    news = [each for each in subjects.of(list(fresh.values())) if not each.is_history]
    known: Known = {}
    found = [
        (subject, judge)
        for judge in (judges if news else ())
        for subject in judge.matches(news, known)
        if subject.event.created_at >= (judge.automation.since or judge.automation.created_at)
    ]
    for subject, judge in sorted(found, key=lambda pair: pair[0].position):
        with caused_by(fresh[subject.event.event_id]):
            measures.record_match(judge.automation, subject, judge.held(subject, known))


def _latest_change() -> UUID | None:
    positions = [kind.last_position for kind in selection.kinds() if kind.aggregate_type == events.AUTOMATION]
    return LogEntry.objects.filter(position=max(positions, default=-1)).values_list("event_id", flat=True).first()


@lru_cache(maxsize=1)
def _running(latest_change: UUID | None) -> list[Judge]:
    """Compiled once for each change to any automation."""
    return [Judge(automation) for automation in entities.where(Automation.running, [events.AUTOMATION])]
