"""Judging new events, off the write path."""

from ledger.delivery.handlers import StoppedBefore, subscriber
from ledger.reading import Event
from moderation.automation import events, live


@subscriber("automations", event_types=live.EVENT_TYPES, start="beginning", batch=True, dormant_until=events.STARTED)
def judge_new_events(page: list[Event]) -> StoppedBefore | None:
    judges = live.running()
    if any(judge.needs_entries for judge in judges) and not live.count_through(page):
        judges = [judge for judge in judges if not judge.needs_entries]
    return live.judge(page, judges)
