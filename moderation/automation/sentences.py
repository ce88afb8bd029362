"""An automation, read back in words."""

from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from moderation.automation import language
from moderation.automation.language import Condition, Measure
from moderation.automation.models import Automation

LISTED = 5
_LISTS = {
    "words": ("the text has", "the text does not have"),
    "domains": ("the text names the domain", "the text does not name the domain"),
    "kind": (gettext_noop("its kind is"), gettext_noop("its kind is not")),
    "category": (gettext_noop("its category is"), gettext_noop("its category is not")),
}
_BOUNDS = {
    (True, False): gettext_noop("at least %(min)s"),
    (False, True): gettext_noop("at most %(max)s"),
    (True, True): gettext_noop("from %(min)s to %(max)s"),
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
    """What members are told is in the active language."""
    if name == "matches":
        return f"the text {'does not match' if negated else 'matches'} the pattern “{value}”"
    if name in _LISTS:
        more = [_("%(number)s more") % {"number": f"{len(value) - LISTED:,}"}] if len(value) > LISTED else []
        listed = joined([*(f"“{each}”" for each in value[:LISTED]), *more], _("or"))
        return f"{_(_LISTS[name][negated])} {listed}"
    what = _("its score for %(name)s") % value if name == "score" else _(language.RANGES[name])
    bounds = _(_BOUNDS["min" in value, "max" in value]) % value
    said = _("%(number)s is not %(bounds)s") if negated else _("%(number)s is %(bounds)s")
    return said % {"number": what, "bounds": bounds}


def joined(parts: Sequence[str], word: str) -> str:
    return f" {word} ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def _measure(measure: Measure) -> str:
    hours = measure.get("hours")
    said = _MEASURES.get(measure["do"]) or f"suspend the member for {hours} hour{'' if hours == 1 else 's'}"
    if measure["do"] == "report" and "reason" in measure:
        return f"{said} as “{measure['reason']}”"
    return f"{said} under the rule “{measure['rule']}”" if "rule" in measure else said
