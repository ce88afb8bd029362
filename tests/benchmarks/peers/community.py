"""A community's members, threads and posts as pyeventsourcing's aggregates."""

import json
from itertools import islice

from eventsourcing.domain import Aggregate, event


class Thing(Aggregate):
    def __init__(self, name, actor_id, occurred_at, fields):
        self.name, self.fields = name, dict(fields)

    @event("Changed")
    def change(self, how, actor_id, occurred_at, fields):
        self.fields.update(fields)


def save(application, lines):
    """Save JSON Lines in thousands, with every aggregate kept in memory. Gives the aggregates' ids."""
    things = {}
    while batch := list(map(json.loads, islice(lines, 1000))):
        changed = {}
        for fact in batch:
            name = f"{fact['aggregate_type']}/{fact['aggregate_id']}"
            said = fact.get("actor_id"), fact["occurred_at"], fact["payload"]
            if name in things:
                things[name].change(fact["event_type"], *said)
            else:
                things[name] = Thing(name, *said)
            changed[name] = things[name]
        application.save(*changed.values())
    return [thing.id for thing in things.values()]


def read_back(application, ids):
    """Gives the number of events."""
    return sum(application.repository.get(each).version for each in ids)
