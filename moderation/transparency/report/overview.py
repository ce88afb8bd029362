"""The readable page's figures: volume, time to decision, and reversal rate."""

from calendar import month_abbr
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from datetime import UTC
from typing import Any, NamedTuple

from ledger.runtime import context
from moderation.transparency.report import by_category, labels
from moderation.transparency.report.history import Measure
from moderation.transparency.report.year import Year, median_hours

MONTHS = range(1, 13)
REQUIRED_TEXTS = ("provider", "service", "published_on", "disputes", *labels.QUALITATIVE)


class Line(NamedTuple):
    name: str
    decisions: int
    # Of the largest line's, in per cent.
    width: int
    median_hours: float | None
    undone: int
    overturned: int
    reversal_percent: float


def totals(year: Year) -> dict[str, Any]:
    return {
        "reports": len(year.reports),
        "notices": len(year.notices),
        "orders": len(year.orders),
        "restrictions": len(year.measures),
        "own_initiative": len(year.own_initiative),
        "automated": sum(one.automated for one in year.measures),
        "warnings": len(year.sanctions) - len(year.measures),
        "appeals": len(year.complaints),
        "appeals_overturned": sum(one.overturned for one in year.complaints),
        "median_hours_to_decision": median_hours((one.opened_at, one.first_decided_at) for one in year.cases),
    }


def gaps(year: Year) -> list[str]:
    """What the operator should see to before publishing."""
    found = []
    if year.number == context.now().year:
        found.append("The year is not over, though the sheets name all of it as their period.")
    if missing := [name.replace("_", " ") for name in REQUIRED_TEXTS if name not in year.texts]:
        found.append(f"These parts are not written yet, and are blank in the sheets: {', '.join(missing)}.")
    if cited := sorted({one.rule.id for one in year.own_initiative if by_category.is_misplaced(one)}):
        found.append(
            "Sheet 5 has no row for a measure that rests on the law and has no category, so those under these rules "
            f"are in sheet 6, with a note: {', '.join(cited)}."
        )
    return found


def deciders(year: Year) -> list[str]:
    """In the order of their first decisions."""
    return list(dict.fromkeys(one.decided_by for one in year.sanctions if one.decided_by and not one.automated))


def page(year: Year, names: Mapping[str, str]) -> dict[str, Any]:
    """`names` is what to call each of the `deciders`."""
    cases = defaultdict(list)
    for case in year.cases:
        cases[case.opened_at.astimezone(UTC).month].append((case.opened_at, case.first_decided_at))
    versions = {
        rule.id: rule.version for rule in sorted({one.rule for one in year.sanctions}, key=lambda rule: rule.version)
    }

    def decider(one: Measure) -> str:
        return "Software" if one.automated else one.decided_by or "Decided elsewhere"

    return {
        "year": year,
        "totals": totals(year),
        "charts": [
            _chart("Reports and notices", Counter(one.at.astimezone(UTC).month for one in year.reports)),
            _chart("Restrictions and warnings", Counter(one.at.astimezone(UTC).month for one in year.sanctions)),
            _chart("Median hours to decide a case", {month: median_hours(spans) for month, spans in cases.items()}),
        ],
        "tables": {
            "rule": _lines(year, lambda one: one.rule.id, lambda rule: by_category.title_of(rule, versions[rule])),
            "kind of content": _lines(year, lambda one: one.content, str.capitalize),
            "moderator": _lines(year, decider, lambda who: names.get(who, who)),
        },
    }


def _chart(title: str, by_month: Mapping[int, float | None]) -> tuple[str, list[tuple[str, float | None, int]]]:
    peak = max(filter(None, by_month.values()), default=1)
    return title, [(month_abbr[one], by_month.get(one), round(100 * (by_month.get(one) or 0) / peak)) for one in MONTHS]


def _lines(year: Year, key: Callable[[Measure], str], name: Callable[[str], str]) -> list[Line]:
    groups = defaultdict(list)
    for sanction in year.sanctions:
        groups[key(sanction)].append(sanction)
    most, lines = max(map(len, groups.values()), default=1), []
    for each, found in groups.items():
        undone, overturned = sum(one.undone for one in found), sum(one.overturned for one in found)
        hours, rate = median_hours((one.case_opened_at, one.at) for one in found), round(100 * undone / len(found), 1)
        lines.append(Line(name(each), len(found), round(100 * len(found) / most), hours, undone, overturned, rate))
    return sorted(lines, key=lambda line: (-line.decisions, line.name))
