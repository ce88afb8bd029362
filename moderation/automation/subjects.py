"""What an event puts before the automations: some content or a member, as it was just then."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from ledger import entities, erasure, registry, visibility
from ledger.aggregates import Aggregate
from ledger.entities import Name
from ledger.formats import times
from ledger.formats.envelope import StoredEvent
from ledger.identity.events import USER
from ledger.identity.models import Member
from ledger.notifications.services import is_news
from ledger.reading import Event
from moderation.automation import events, language, past
from moderation.automation.language import REPORTED, SANCTIONED
from moderation.automation.text import Text
from moderation.events import CASE
from moderation.models import Action, Case
from moderation.models.cases import is_automation

JOINED = "moderation.case_joined"
# The events in the log that stand for a trigger. A report is judged once its points are in its case.
SOURCES = {REPORTED: (JOINED,), SANCTIONED: (SANCTIONED, "moderation.action_taken_elsewhere")}
# What is recorded this long after it happened is a backfill, whoever sent it.
LATE = timedelta(days=7)


@dataclass(eq=False)
class Subject:
    event: StoredEvent
    position: int
    trigger: str
    at: datetime
    state: Aggregate
    # Itself and all that it is part of, and whether any of them is private. `add_lineage` sets both.
    lineage: list[Aggregate] | None = None
    private: bool = False
    # Its author's ids, once a count has asked for them.
    accounts: set[str] = field(default_factory=set)

    @cached_property
    def name(self) -> Name:
        return self.state.aggregate_type, self.state.id

    @cached_property
    def text(self) -> Text:
        return text_of(self.state)

    @property
    def member_id(self) -> str | None:
        return self.state.content_author

    @property
    def is_history(self) -> bool:
        return not is_news(self.event) or self.event.created_at - self.event.occurred_at > LATE

    @property
    def is_first_report(self) -> bool:
        return self.trigger == REPORTED and self.event.aggregate_version == 2


def text_of(state: Aggregate) -> Text:
    return Text("\n".join(state.content_texts().values()))


def event_types(triggers: Iterable[str]) -> set[str]:
    return {name for trigger in triggers for name in SOURCES.get(trigger, (trigger,))}


def of(given: Sequence[Event]) -> list[Subject]:
    """In the order given. Automations' own acts, and what was erased, give none."""
    known = [event for event in given if event.kind and not is_automation(event.stored.actor_id)]
    writings = language.writings()
    edits = past.at_versions(
        (_name(event), event.stored.aggregate_version)
        for event in known
        if event.stored.event_type in writings and event.stored.aggregate_version > 1
    )
    cases = entities.find_all(_name(event) for event in known if event.stored.event_type == JOINED)
    about = {
        event.stored.position or 0: found
        for event in known
        if event.stored.event_type not in writings and (found := _about(event, cases))
    }
    states = past.at_positions([(name, position) for position, (_, name) in about.items()])
    erased = erasure.erased_among(name[1] for _, name in about.values() if name[0] == USER) if about else set()
    subjects = []
    for event in known:
        stored, position = event.stored, event.stored.position or 0
        if stored.event_type in writings:
            state = edits.get((_name(event), stored.aggregate_version)) or first_state(event)
            at = times.effective(stored.occurred_at, stored.created_at, state.created_at)
            if not (event.erased and state.content_text is None):
                subjects.append(Subject(stored, position, stored.event_type, at, state))
        elif position in about:
            trigger, name = about[position]
            target = states.get((name, position)) or (Member(id=name[1]) if name[0] == USER else None)
            if target and (name[1] not in erased if name[0] == USER else target.content_text is not None):
                at = times.effective(stored.occurred_at, stored.created_at)
                subjects.append(Subject(stored, position, trigger, at, target))
    return subjects


def first_state(event: Event) -> Aggregate:
    state = registry.aggregate_types[event.stored.aggregate_type].model.blank(event.stored.aggregate_id)  # type: ignore[union-attr]
    state.advance(event.fact())
    return state


def add_lineage(subjects: Iterable[Subject]) -> None:
    """What is private now counts as private then, so that no rehearsal can search it."""
    lines = {each: [each.state] for each in subjects if each.lineage is None}
    growing = list(lines)
    while wanted := {each: (parent, each.position) for each in growing if (parent := lines[each][-1].parent())}:
        parents, growing = past.at_positions(set(wanted.values())), []
        for each, then in wanted.items():
            if then in parents and parents[then] not in lines[each]:
                lines[each].append(parents[then])
                growing.append(each)
    private_now = visibility.private_among(entities.find_all({each.name for each in lines})) if lines else set()
    for each, line in lines.items():
        each.lineage = line
        each.private = each.name in private_now or any(getattr(state, "private", False) for state in line)


def open_to_judging(subjects: Sequence[Subject]) -> list[Subject]:
    """Private content is, only once it has been reported."""
    add_lineage(subjects)
    private = [each for each in subjects if each.private]
    cases: dict[Name, list[str]] = {}
    for case in entities.where(Case.on_target, {each.name for each in private}):
        cases.setdefault((case.target_type, case.target_id), []).append(case.id)
    asked = {each: [((CASE, case_id), each.position) for case_id in cases.get(each.name, ())] for each in private}
    opened = past.versions({then for some in asked.values() for then in some})
    return [each for each in subjects if not each.private or any(then in opened for then in asked[each])]


def _name(event: Event) -> Name:
    return event.stored.aggregate_type, event.stored.aggregate_id


def _about(event: Event, cases: dict[Name, Any]) -> tuple[str, Name] | None:
    kind, new = event.stored.event_type, event.payload or {}
    if kind == JOINED:
        return REPORTED, (cases[_name(event)].target_type, cases[_name(event)].target_id)
    if kind == events.SCORED:
        return kind, (new["target_type"], new["target_id"])
    if kind in SOURCES[SANCTIONED] and new["action"] in Action.SANCTIONS and new["user_id"]:
        return None if new.get("automated") else (SANCTIONED, (USER, new["user_id"]))
    return None
