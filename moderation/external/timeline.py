"""When new decisions take effect.

Rules go by effective times, and an event that is dated ahead of our clock takes effect when it is recorded. Such
decisions would count in the order of their arrival. So one that was decided earlier is placed just before them.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from ledger import entities
from ledger.entities import Name
from ledger.identity import merges
from ledger.identity.events import USER
from ledger.runtime import context
from moderation.external.decisions import ExternalDecision
from moderation.models import Action, Suspension

# Too short to notice, and long enough to be halved for each decision that arrives in between.
ROOM = timedelta(milliseconds=10)


def moments(new: Sequence[ExternalDecision]) -> dict[str, datetime]:
    """By external id. It is `decided_at`, unless that or a later decision on its target was ahead of our clock."""
    people = merges.accounts_of(one.target_id for one in new if one.target_type == USER)
    present = {(USER, each): (USER, accounts[0]) for accounts in people.values() for each in accounts}
    # For each target or person: when its decisions were taken, and when they took effect, in order.
    timelines: defaultdict[Name, list[tuple[datetime, datetime]]] = defaultdict(list)
    recorded: list[Action | Suspension] = [
        *entities.where(Action.on_target, {*present, *(one.target for one in new)}),
        *entities.where(Suspension.of_member, [member_id for _, member_id in present]),
    ]
    theirs = [(ExternalDecision.of(state), state.created_at) for state in recorded if state.external_id]
    for one, moment in sorted(theirs, key=lambda pair: pair[0].decided_at):
        timelines[present.get(one.target, one.target)].append((one.decided_at, moment))
    now = context.now()
    return {
        one.external_id: _insert(timelines[present.get(one.target, one.target)], one.decided_at, now)
        for one in sorted(new, key=lambda one: one.decided_at, reverse=True)
    }


def _insert(timeline: list[tuple[datetime, datetime]], decided_at: datetime, now: datetime) -> datetime:
    place, moment = bisect_left(timeline, (decided_at,)), min(decided_at, now)
    if place < len(timeline):
        next_decided_at, following = timeline[place]
        if next_decided_at == decided_at:
            return following
        if following <= moment:
            moment = following - min(ROOM, following - timeline[place - 1][1] if place else ROOM) / 2
    timeline.insert(place, (decided_at, moment))
    return moment
