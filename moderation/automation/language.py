"""What an automation can say: its events, conditions and measures, and the check of each."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import Any

import re2
from django.utils.translation import gettext_noop

from ledger import registry
from ledger.errors import Invalid
from ledger.formats import ids
from ledger.identity.events import USER
from moderation.automation import events
from moderation.automation.text import MOST_LABELS, Pattern, Text, plain
from moderation.services import rules

Condition = dict[str, Any]
Measure = dict[str, Any]

REPORTED = "report.created"
SANCTIONED = "moderation_action.taken"
RANGES = {
    "links": gettext_noop("the number of links"),
    "member_age_hours": gettext_noop("the member's age in hours"),
    "member_posts": gettext_noop("the number of the member's posts"),
    "posts_last_hour": gettext_noop("the number of the member's posts in the last hour"),
    "same_text_last_hour": gettext_noop("the number of posts with this text in the last hour"),
    "strikes": gettext_noop("the number of the member's strikes"),
    "report_points": gettext_noop("the weight of its open reports"),
}
NUMBERS = (int, float, Decimal)
LISTS = ("words", "domains", "kind", "category")
# What each measure takes besides `do`.
MEASURES = {"report": {"reason"}, **{name: {"rule", "reason"} for name in ("hide", "lock", "warn")}}
MEASURES["suspend"] = {"rule", "reason", "hours"}
MOST_CONDITIONS, MOST_LEVELS, MOST_LISTED, MOST_HOURS, LARGEST_BOUND = 100, 10, 50_000, 24 * 3650, 10**9
ENTRY_CHARACTERS, PATTERN_CHARACTERS, REASON_CHARACTERS = 200, 2000, 1000
# It is kept in the clear, so it is a label and not free text.
SCORE_NAME = re.compile(r"\w[\w.:/-]{0,99}")
_BACKTRACKING = re.compile(r"\(\?<?[=!]|\\[1-9]")
_WILDCARD = re.compile(r"^\*\w|\w\*$")
_PATTERN = re.compile(r"\.[*+]|\(\?|\\[bdsw]")
_DOMAIN = re.compile(rf"[\w-]+(?:\.[\w-]+){{0,{MOST_LABELS - 1}}}")


@cache
def writings() -> dict[str, registry.EventType]:
    """The events that make or edit any kind of content."""
    return {
        name: kind
        for name, kind in registry.event_types.items()
        if kind.aggregate_type in registry.contents() and (kind.first or name.endswith(".updated"))
    }


def triggers() -> dict[str, str]:
    """What an automation can watch, in words."""
    said = {}
    for name, kind in writings().items():
        noun = registry.noun(kind.aggregate_type)
        said[name] = f"{'an' if noun[0] in 'aeio' else 'a'} {noun} is {'created' if kind.first else 'edited'}"
    return dict(sorted(said.items(), key=lambda each: not each[0].startswith("post."))) | {
        "user.registered": "a member registers",
        "user.updated": "a profile is edited",
        REPORTED: "something is reported",
        events.SCORED: "a classifier scores something",
        SANCTIONED: "a moderator sanctions a member",
    }


def judged_types(on: list[str]) -> set[str]:
    """The types of content that these events can put before an automation."""
    if {REPORTED, events.SCORED}.intersection(on):
        return set(registry.contents())
    return {writings()[name].aggregate_type if name in writings() else USER for name in on}


def leaves(condition: Condition, negated: bool = False) -> Iterator[tuple[str, Any, bool]]:
    """The conditions that combine no others, in order: each one's name and value, and whether it is under a `not`."""
    ((name, value),) = condition.items()
    if name in ("all", "any"):
        for part in value:
            yield from leaves(part, negated)
    elif name == "not":
        yield from leaves(value, not negated)
    else:
        yield name, value, negated


def check(on: Any, when: Any, then: Any) -> None:
    if not isinstance(on, list) or not on or not all(isinstance(each, str) and each in triggers() for each in on):
        raise Invalid(f"Must list one or more of: {', '.join(triggers())}.", field="on")
    _check_condition(when, "when", MOST_LEVELS)
    if len(list(leaves(when))) > MOST_CONDITIONS:
        raise Invalid(f"Can hold at most {MOST_CONDITIONS} conditions.", field="when")
    if not isinstance(then, list) or not then:
        raise Invalid("Must list one or more measures.", field="then")
    for place, measure in enumerate(then):
        _check_measure(measure, f"then[{place}]")
    if len({measure["do"] for measure in then}) < len(then):
        raise Invalid("Each measure can be listed once.", field="then")
    if judged_types(on) == {USER} and any(measure["do"] == "lock" for measure in then):
        raise Invalid("It judges only members, who are in no thread to lock.", field="then")


def check_score_name(name: Any, field: str) -> None:
    if not (isinstance(name, str) and SCORE_NAME.fullmatch(name)):
        raise Invalid("A score's name is up to 100 letters, digits and `_.:/-`, such as `toxicity`.", field=field)


def check_leaf(name: str, value: Any, field: str) -> None:
    if name in RANGES:
        _check_range(value, field, LARGEST_BOUND)
    elif name == "score":
        check_score_name(value.get("name") if isinstance(value, dict) else None, field)
        _check_range({key: bound for key, bound in value.items() if key != "name"}, field, 1)
    elif name == "matches":
        _check_text(value, field, PATTERN_CHARACTERS)
        try:
            Pattern(value)
        except re2.error as error:
            problem = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
            advice = " Look-around and back-references are not supported." if _BACKTRACKING.search(value) else ""
            raise Invalid(f"Is not a regular expression that can be used ({problem}).{advice}", field=field) from None
    elif name in LISTS:
        _check_list(name, value, field)
    else:
        known = ", ".join(("all", "any", "not", "matches", *LISTS, *RANGES, "score"))
        raise Invalid(f"Is not a condition. Choose from: {known}.", field=field)


def _check_condition(condition: Any, field: str, levels: int) -> None:
    if not isinstance(condition, dict) or len(condition) != 1:
        raise Invalid("Must be an object with one condition. Combine several with `all` or `any`.", field=field)
    if not levels:
        raise Invalid(f"Conditions can be nested {MOST_LEVELS} deep.", field=field)
    ((name, value),) = condition.items()
    field = f"{field}.{name[:50].encode(errors='replace').decode()}"
    if name == "not":
        _check_condition(value, field, levels - 1)
    elif name not in ("all", "any"):
        check_leaf(name, value, field)
    elif not isinstance(value, list) or not value:
        raise Invalid("Must list one or more conditions.", field=field)
    else:
        for place, part in enumerate(value):
            _check_condition(part, f"{field}[{place}]", levels - 1)


def _check_range(value: Any, field: str, largest: int) -> None:
    if not isinstance(value, dict) or not value or not set(value) <= {"min", "max"}:
        raise Invalid("Give a `min`, a `max` or both.", field=field)
    if not all(type(each) in NUMBERS and Decimal(each).is_finite() and 0 <= each <= largest for each in value.values()):
        raise Invalid(f"Each bound must be a number from 0 to {largest:,}.", field=field)
    if value.get("min", 0) > value.get("max", largest):
        raise Invalid("The minimum cannot be above the maximum.", field=field)


def _check_list(name: str, value: Any, field: str) -> None:
    if not isinstance(value, list) or not 0 < len(value) <= MOST_LISTED:
        raise Invalid(f"Must be a list of 1 to {MOST_LISTED:,} entries.", field=field)
    for each in value:
        if name == "category":
            ids.checked_id(each, field)
            continue
        if isinstance(each, str) and len(each) > ENTRY_CHARACTERS:
            raise Invalid(f"An entry can have {ENTRY_CHARACTERS} characters, and one has {len(each):,}.", field=field)
        _check_text(each, field, ENTRY_CHARACTERS)
        if name == "words" and _WILDCARD.search(each):
            raise Invalid(
                f"The star in “{each}” is no wildcard. Use a regular expression for parts of words.", field=field
            )
        if name == "words" and _PATTERN.search(each):
            raise Invalid(f"“{each}” is a regular expression, which has a condition of its own.", field=field)
        if name == "words" and not Text(each).words:
            raise Invalid(f"“{each}” holds no word. Use a regular expression for punctuation.", field=field)
        if name == "domains" and not _DOMAIN.fullmatch(plain(each)):
            raise Invalid(f"“{each}” is not a domain. Write it like example.com.", field=field)


def _check_text(value: Any, field: str, most: int) -> None:
    if not isinstance(value, str) or not value.strip() or len(value) > most:
        raise Invalid(f"Must be text of 1 to {most:,} characters.", field=field)
    ids.check_text(value, field)


def _check_measure(measure: Any, field: str) -> None:
    do = measure.get("do") if isinstance(measure, dict) else None
    if not isinstance(do, str) or do not in MEASURES:
        raise Invalid(f"Must have `do`, which is one of: {', '.join(MEASURES)}.", field=field)
    if set(measure) - {"do"} - MEASURES[do]:
        raise Invalid(f"To {do}, it takes only: {', '.join(sorted(MEASURES[do]))}.", field=field)
    for name in {"reason", "rule"} & set(measure):
        _check_text(measure[name], f"{field}.{name}", REASON_CHARACTERS)
    if do == "suspend" and not (type(measure.get("hours")) is int and 0 < measure["hours"] <= MOST_HOURS):
        raise Invalid(f"A suspension needs a whole number of hours, from 1 to {MOST_HOURS:,}.", field=f"{field}.hours")
    check_rules([measure])


def check_rules(then: list[Measure]) -> None:
    for measure in then:
        rules.grounds(measure["do"], measure.get("rule"))
