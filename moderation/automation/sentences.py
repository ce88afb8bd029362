"""An automation, read back in words."""

from collections.abc import Sequence
from typing import Any

from moderation.automation import language
from moderation.automation.language import Condition, Measure
from moderation.automation.models import Automation

LISTED = 5
_LISTS = {
    "words": ("the text has", "the text does not have"),
    "domains": ("the text names the domain", "the text does not name the domain"),
    "kind": ("its kind is", "its kind is not"),
    "category": ("its category is", "its category is not"),
}
_MEASURES = {"report": "report it", "hide": "hide it", "lock": "lock its thread", "warn": "warn the member"}


def of(automation: Automation) -> str:
    """Empty where it cannot be read, so that one such automation does not break a list."""
    if not (automation.when and automation.then) or any(
        one.get("do") not in language.MEASURES for one in automation.then
    ):
        return ""
    on = joined([language.triggers().get(each, each) for each in automation.on], "or")
    return f"When {on}, and {condition(automation.when)}: {joined(list(map(_measure, automation.then)), 'and')}."


def condition(node: Condition, negated: bool = False, *, within: str | None = "and") -> str:
    ((name, value),) = node.items()
    if name == "not":
        return condition(value, not negated, within=within)
    if name not in ("all", "any"):
        return leaf(name, value, negated)
    if len(value) == 1:
        return condition(value[0], negated, within=within)
    word = "and" if (name == "all") != negated else "or"
    said = f" {word} ".join(condition(part, negated, within=word) for part in value)
    return said if word == within else f"({'either ' if word == 'or' else ''}{said})"


def leaf(name: str, value: Any, negated: bool = False) -> str:
    if name == "matches":
        return f"the text {'does not match' if negated else 'matches'} the pattern “{value}”"
    if name in _LISTS:
        more = [f"{len(value) - LISTED:,} more"] if len(value) > LISTED else []
        return f"{_LISTS[name][negated]} {joined([*(f'“{each}”' for each in value[:LISTED]), *more], 'or')}"
    what = f"its score for {value['name']}" if name == "score" else language.RANGES[name]
    low, high = value.get("min"), value.get("max")
    bounds = f"at most {high}" if low is None else f"at least {low}" if high is None else f"from {low} to {high}"
    return f"{what} is {'not ' if negated else ''}{bounds}"


def joined(parts: Sequence[str], word: str) -> str:
    return f" {word} ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def _measure(measure: Measure) -> str:
    hours = measure.get("hours")
    said = _MEASURES.get(measure["do"]) or f"suspend the member for {hours} hour{'' if hours == 1 else 's'}"
    if measure["do"] == "report" and "reason" in measure:
        return f"{said} as “{measure['reason']}”"
    return f"{said} under the rule “{measure['rule']}”" if "rule" in measure else said
