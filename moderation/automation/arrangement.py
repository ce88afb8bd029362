"""Between a tree of conditions and the form's rows. A row whose role is left alone keeps its place in the tree."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from moderation.automation.language import Condition

# The role of a condition that lies deeper than the form's own roles reach.
NESTED = "nested"


class Line(NamedTuple):
    # `all`, `any`, `not` or `NESTED`.
    role: str
    # Its number among the tree's conditions. None for a new one.
    place: int | None
    leaf: Condition


def lines_of(when: Condition) -> list[Line]:
    parts = when.get("all", [when])
    group, found = _group_among(parts), []
    for part in parts:
        for role, each in [("any", one) for one in group["any"]] if group and part is group else [("all", part)]:
            inner = each.get("not", each) if role == "all" else each
            own_role = NESTED if _is_group(inner) else role if inner is each else "not"
            found += [(own_role, leaf) for leaf in _leaves(each)]
    return [Line(role, place, leaf) for place, (role, leaf) in enumerate(found)]


def rebuilt(when: Condition | None, lines: Sequence[Line]) -> Condition:
    """The tree with these conditions and no others. New ones, and those with a new role, go at its top level."""
    before = {(line.role, line.place) for line in lines_of(when)} if when else set()
    staying = {line.place: line.leaf for line in lines if (line.role, line.place) in before}
    added = [line for line in lines if (line.role, line.place) not in before]
    kept = _refilled(when, staying, count()) if when else None
    if kept and not added:
        return kept
    parts = list(kept.get("all", [kept])) if kept else []
    parts += [{"not": line.leaf} if line.role == "not" else line.leaf for line in added if line.role != "any"]
    if some := [line.leaf for line in added if line.role == "any"]:
        # If the form's own group was emptied, the first that is left is another one.
        is_left = any(line.role == "any" and line.place in staying for line in lines if line not in added)
        group = _group_among(parts) if is_left else None
        parts = [{"any": [*group["any"], *some]} if group and part is group else part for part in parts]
        parts += [] if group else [{"any": some}]
    return {"all": parts}


def _group_among(parts: Sequence[Condition]) -> Condition | None:
    """The one that the form calls "One of these"."""
    return next((part for part in parts if "any" in part and not all(map(_is_group, part["any"]))), None)


def _is_group(condition: Condition) -> bool:
    return not condition.keys().isdisjoint(("all", "any", "not"))


def _leaves(condition: Condition) -> Iterator[Condition]:
    ((name, value),) = condition.items()
    if not _is_group(condition):
        yield condition
        return
    for part in [value] if name == "not" else value:
        yield from _leaves(part)


def _refilled(condition: Condition, leaves: dict[int | None, Condition], places: Iterator[int]) -> Condition | None:
    ((name, value),) = condition.items()
    if not _is_group(condition):
        return leaves.get(next(places))
    parts = [new for part in ([value] if name == "not" else value) if (new := _refilled(part, leaves, places))]
    return {name: parts[0] if name == "not" else parts} if parts else None
