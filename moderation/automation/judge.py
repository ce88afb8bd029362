"""Judging events. `Judge.matches` is the one function that does it, live and in rehearsal.

Each condition narrows a whole page of subjects, so a count costs one query for a page, and none for what the
cheaper conditions have already ruled out.
"""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any, NamedTuple

from ledger.formats.ids import checked_id
from moderation.automation import counts, events, language, subjects
from moderation.automation.language import REPORTED, Condition
from moderation.automation.models import Automation
from moderation.automation.subjects import Subject
from moderation.automation.text import FINDERS, Finder, Texts

# What was worked out for a page, shared by all automations: numbers by subject, and its texts taken together.
Known = dict[tuple[str, Any], Any]


class Test(NamedTuple):
    keep: Callable[[Sequence[Subject], Known], list[Subject]]
    needs_queries: bool = False


class Judge:
    """One version of an automation, compiled."""

    def __init__(self, automation: Automation) -> None:
        self.automation, self._on = automation, set(automation.on)
        self.since = automation.since or automation.created_at
        self._leaves: list[Test] = []
        self._test = self._compile(automation.condition, negated=False)
        # The kinds of condition that it has.
        self.asks = {name for name, _, _ in language.leaves(automation.condition)}
        self.needs_entries = bool(self.asks & {*counts.COUNTS, "score"})
        written = [kind for name, kind in language.writings().items() if name in self._on]
        self._types = {kind.aggregate_type for kind in written}
        # Scores and reports come after the content, so what asks about them looks again when one arrives.
        self._again = {on for name, on in (("score", events.SCORED), ("report_points", REPORTED)) if name in self.asks}
        self.event_types = subjects.event_types({*self._on, *self._again, REPORTED})

    def watched(self, page: Sequence[Subject]) -> list[Subject]:
        """Those of a page that it looks at. Private content is looked at when it is first reported."""
        subjects.add_lineage(each for each in page if each.is_first_report and each.name[0] in self._types)
        return [
            each
            for each in page
            if each.trigger in self._on
            or (
                each.name[0] in self._types and (each.trigger in self._again or (each.is_first_report and each.private))
            )
        ]

    def matches(self, page: Sequence[Subject], known: Known) -> list[Subject]:
        met = self._test.keep(self.watched(page), known)
        return met and subjects.open_to_judging(met)

    def held(self, subject: Subject, known: Known) -> list[int]:
        """The numbers of the conditions that hold for it."""
        return [number for number, leaf in enumerate(self._leaves) if leaf.keep([subject], known)]

    def _compile(self, condition: Condition, *, negated: bool) -> Test:
        """`not` is pushed down to each condition, so that what is unknown meets neither it nor its opposite."""
        ((name, value),) = condition.items()
        if name == "not":
            return self._compile(value, negated=not negated)
        if name in ("all", "any"):
            parts = sorted((self._compile(part, negated=negated) for part in value), key=lambda one: one.needs_queries)
            return _combined(parts, every=(name == "all") != negated)
        self._leaves.append(_leaf(name, value, negated))
        return self._leaves[-1]


def _combined(parts: Sequence[Test], *, every: bool) -> Test:
    def keep(page: Sequence[Subject], known: Known) -> list[Subject]:
        undecided = list(page)
        for part in parts:
            kept = undecided and part.keep(undecided, known)
            undecided = kept if every else _without(undecided, kept)
        return undecided if every else _without(page, undecided)

    return Test(keep, any(part.needs_queries for part in parts))


def _without(page: Sequence[Subject], others: Sequence[Subject]) -> list[Subject]:
    left_out = set(others)
    return [each for each in page if each not in left_out]


def _leaf(name: str, value: Any, negated: bool) -> Test:
    if name in FINDERS:
        return _finding(FINDERS[name](value), negated)
    if name == "kind":
        kinds = set(value)
        return Test(lambda page, known: [each for each in page if kinds.isdisjoint(_kinds(each)) == negated])
    if name == "category":
        listed = {checked_id(each, name) for each in value}

        def in_category(page: Sequence[Subject], known: Known) -> list[Subject]:
            subjects.add_lineage(page)
            return [each for each in page if (_category(each) in listed) != negated]

        return Test(in_category, needs_queries=True)
    low, high = value.get("min", 0), value.get("max", inf)
    if name == "links":
        return Test(lambda page, known: [each for each in page if (low <= each.text.links <= high) != negated])
    # Counting can stop just past the bounds.
    detail = value["name"] if name == "score" else int(max(value.values())) + 1
    look_up: Any = counts.scores if name == "score" else counts.COUNTS[name]

    def in_range(page: Sequence[Subject], known: Known) -> list[Subject]:
        numbers = known.setdefault((name, detail), {})
        if missing := [each for each in page if each not in numbers]:
            numbers |= dict.fromkeys(missing) | look_up(missing, detail)
        return [each for each in page if (number := numbers[each]) is not None and (low <= number <= high) != negated]

    return Test(in_range, needs_queries=True)


def _finding(finder: Finder, negated: bool) -> Test:
    def keep(page: Sequence[Subject], known: Known) -> list[Subject]:
        if (key := ("texts", tuple(page))) not in known:
            known[key] = Texts([each.text for each in page])
        if not finder.may_find(known[key]):
            return list(page) if negated else []
        return [each for each in page if (finder.find(each.text) is None) == negated]

    return Test(keep)


def _kinds(subject: Subject) -> tuple[str, str]:
    return subject.state.aggregate_type, getattr(subject.state, "kind", "")


def _category(subject: Subject) -> str | None:
    return next(filter(None, (getattr(state, "category_id", None) for state in subject.lineage or ())), None)
