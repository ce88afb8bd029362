"""Sheets 2 to 6, which have a row for each category and sub-category. A thing counts in one of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from string import ascii_lowercase
from typing import Any

from moderation import categories
from moderation.categories import KEYWORDS, NOT_SPECIFIED, OTHER_VIOLATION
from moderation.services import rules
from moderation.transparency.report import labels
from moderation.transparency.report.history import Measure, Request
from moderation.transparency.report.year import Year, median_hours
from moderation.transparency.restrictions import RESTRICTIONS

Row = list[Any]
# A category and its sub-category.
Place = tuple[str, str | None]

ALL = "All"
HOSTING = "Only for providers of hosting services, including online platforms"
OPENING = ("Applicability", "Service", "Reporting period")
TOTAL, OTHER = "TOTAL", "KEYWORD_OTHER"
ILLEGAL = [category for category in KEYWORDS if category != OTHER_VIOLATION]
NOT_SPECIFIED_ORDER = categories.PREFIX + "NOT_SPECIFIED_ORDER"
OUTSIDE_THE_EU = ("IS", "LI", "NO")
_ILLEGAL_HEADING, _OTHER_HEADING = "Category of illegal content", 'Description of the sub-category "Other"'
_NO_RECEIPT = "The time of the answer is recorded, but not that of a separate receipt."


def opening(year: Year, applicability: str = ALL) -> Row:
    return [applicability, year.texts.get("service"), year.period]


def names(year: Year) -> Iterator[Row]:
    yield list(labels.NAMES_HEADINGS)
    yield [TOTAL, labels.NAMES[TOTAL], TOTAL, None]
    for number, category in enumerate([*KEYWORDS, NOT_SPECIFIED_ORDER, NOT_SPECIFIED], 1):
        yield [f"Category {number}", labels.NAMES[category], category, None]
        for letter, keyword in zip(ascii_lowercase, KEYWORDS.get(category, ()), strict=False):
            name = labels.OTHER_IN.get(category, labels.OTHER) if keyword == OTHER else labels.NAMES[keyword]
            yield [f"Category {number}{letter}", name, keyword, None]


def orders(year: Year) -> Iterator[Row]:
    contexts = [f"Contextual information on {name}" for name in labels.ORDER_FIGURES]
    contexts[:2] = [heading.replace("on Number", "on number") for heading in contexts[:2]]
    yield [*OPENING, _ILLEGAL_HEADING, _OTHER_HEADING, "Scope", *labels.ORDER_FIGURES, *contexts]
    senders = {order.country for order in year.orders}
    # Eurostat's code for Greece is EL.
    states = {
        one.replace("GR", "EL"): one for one in categories.COUNTRIES if one not in OUTSIDE_THE_EU or one in senders
    }
    for scope in (TOTAL, *sorted(states)):
        theirs = [order for order in year.orders if scope == TOTAL or order.country == states[scope]]
        for code, found in _rows([*ILLEGAL, NOT_SPECIFIED_ORDER], theirs, lambda one: _named(one, NOT_SPECIFIED_ORDER)):
            to_act, to_inform = ([one for one in found if one.kind == kind] for kind in ("act", "inform"))
            described = "Orders that named no sub-category" if code == OTHER and found else None
            figures = [len(to_act), len(to_act), None, _to_effect(to_act), len(to_inform), None, _to_effect(to_inform)]
            notes = [None, None, _NO_RECEIPT if to_act else None, None, None, _NO_RECEIPT if to_inform else None, None]
            yield [*opening(year), code, described, scope, *figures, *notes]


def notices(year: Year) -> Iterator[Row]:
    contexts = [f"Contextual information on {name}" for name in labels.NOTICE_FIGURES]
    yield [*OPENING, _ILLEGAL_HEADING, _OTHER_HEADING, *labels.NOTICE_FIGURES, *contexts]

    def place(one: Request | Measure) -> Place:
        return _named((one.notice or one) if isinstance(one, Measure) else one, NOT_SPECIFIED)

    taken = [one for one in year.measures if one.source in ("notice", "trusted_flagger")]
    for code, found in _rows([*ILLEGAL, NOT_SPECIFIED], [*year.notices, *taken], place):
        received = [one for one in found if isinstance(one, Request)]
        actions = [one for one in found if isinstance(one, Measure)]
        of_all = _notice_figures(received, actions)
        of_trusted = _notice_figures(
            [one for one in received if one.kind == "trusted_flagger"],
            [one for one in actions if one.source == "trusted_flagger"],
        )
        described = "Notices that named no sub-category" if code == OTHER and found else None
        figures = [figure for pair in zip(of_all, of_trusted, strict=True) for figure in pair]
        yield [*opening(year, HOSTING), code, described, *figures, *[None] * len(contexts)]


def own_initiative_illegal(year: Year) -> Iterator[Row]:
    return _own_initiative(year, _ILLEGAL_HEADING, ILLEGAL, filter(_is_illegal, year.own_initiative))


def own_initiative_terms(year: Year) -> Iterator[Row]:
    heading = "Category of incompatibility with the provider's terms and conditions"
    return _own_initiative(year, heading, list(KEYWORDS), (one for one in year.own_initiative if not _is_illegal(one)))


def is_misplaced(measure: Measure) -> bool:
    """Whether it rests on the law, and names none of the categories that sheet 5 has a row for."""
    return measure.rule.is_law and not _is_illegal(measure)


def _own_initiative(year: Year, heading: str, listed: list[str], measures: Iterable[Measure]) -> Iterator[Row]:
    contexts = [f"Contextual Information on {name}" for name in labels.MEASURE_FIGURES]
    yield [*OPENING, heading, _OTHER_HEADING, *labels.MEASURE_FIGURES, *contexts]
    kinds, title = {one.column: kind for kind, one in RESTRICTIONS.items()}, cache(title_of)
    for code, found in _rows(listed, measures, _place_of):
        cited = sorted({title(one.rule.id, one.rule.version) for one in found}) if code == OTHER else ()
        # A restriction that ModLedger cannot impose stays blank.
        by_kind = [
            sum(one.kind == kinds[name] for one in found) if name in kinds else None
            for name in labels.MEASURE_FIGURES[2:]
        ]
        remarks = {
            "Decided on the platform and recorded afterwards": sum(one.decided_by is None for one in found),
            "Based on the law, with no category of illegal content": sum(map(is_misplaced, found)),
        }
        note = " ".join(f"{remark}: {count}." for remark, count in remarks.items() if count)
        figures = [len(found), sum(one.detected for one in found), *by_kind]
        yield [*opening(year), code, "; ".join(cited), *figures, note, *[None] * (len(contexts) - 1)]


def title_of(rule_id: str, version: int) -> str:
    return (rules.as_cited(rule_id, version).title or rule_id) if rule_id else "No rule recorded"


def _rows(
    listed: Sequence[str], things: Iterable[Any], place: Callable[[Any], Place]
) -> Iterator[tuple[str, list[Any]]]:
    """Each row's code, and the things that it counts."""
    placed = defaultdict(list)
    for thing in things:
        placed[place(thing)].append(thing)
    yield TOTAL, [thing for found in placed.values() for thing in found]
    for category in listed:
        yield category, [thing for (each, _), found in placed.items() if each == category for thing in found]
        for keyword in KEYWORDS.get(category, ()):
            yield keyword, placed.get((category, keyword), [])


def _named(request: Request | Measure, unspecified: str) -> Place:
    """Orders and notices name a category at most."""
    return (request.category, OTHER) if request.category and request.category in ILLEGAL else (unspecified, None)


def _place_of(measure: Measure) -> Place:
    """As on its statement: the rule's category, or the reporter's if the rule rests on the law."""
    category = measure.rule.category or (measure.category if measure.rule.is_law else None)
    return (category, measure.rule.keyword or OTHER) if category and category in KEYWORDS else (OTHER_VIOLATION, OTHER)


def _is_illegal(measure: Measure) -> bool:
    return measure.rule.is_law and _place_of(measure)[0] != OTHER_VIOLATION


def _to_effect(requests: list[Request]) -> float | None:
    return median_hours((one.at, one.effect_at) for one in requests)


def _notice_figures(received: list[Any], actions: list[Any]) -> Row:
    """A notice is about one item."""
    on_law = sum(one.rule.is_law for one in actions)
    return [len(received), len(received), _to_effect(received), on_law, len(actions) - on_law]
