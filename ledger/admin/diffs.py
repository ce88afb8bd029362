"""What changed between two states, for people."""

import html
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from django.utils.safestring import SafeString, mark_safe
from django.utils.text import capfirst

from ledger import registry

# Each level of matching takes about linear time. What is left unmatched after these is shown whole, old and new.
MATCHING_DEPTH = 4
# If the part that differs is longer, it is shown whole too. Word by word, it would make a page of megabytes.
MATCHED_CHARACTERS = 40_000


class Change(NamedTuple):
    label: str
    old: Any
    new: Any
    # Set where both are text.
    diff: SafeString | None
    # The state's field, if it is one.
    field: str = ""
    # Where the reader may know only that it differs: what they are told.
    withheld: str = ""


def label_of(aggregate_type: str, name: str) -> str:
    model = registry.model_of(aggregate_type)
    labels = {field.attname: str(field.verbose_name) for field in model._meta.concrete_fields} if model else {}
    return capfirst(labels.get(name, name.replace("_", " ")))


def changes(aggregate_type: str, old: dict[str, Any], new: dict[str, Any]) -> list[Change]:
    """The fields that differ between two states. If `old` is empty, those that are set in `new`."""
    return [
        change(label, before, after, name)
        for name, value in new.items()
        for label, before, after in spread(aggregate_type, name, old.get(name), value)
        if (before != after if old else after not in (None, False, "", [], {}))
    ]


def spread(aggregate_type: str, name: str, old: Any, new: Any) -> list[tuple[str, Any, Any]]:
    """A field's label and its two values. Content with named texts has those of each text."""
    content = getattr(registry.model_of(aggregate_type), "content", None)
    if not (content and name == content.text_from and new and isinstance(new, dict)):
        return [(label_of(aggregate_type, name), old, new)]
    old = old or {}
    return [(capfirst(key.replace("_", " ")), old.get(key), new.get(key)) for key in new | old]


def change(label: str, old: Any, new: Any, field: str = "") -> Change:
    diff = text_diff(old, new) if isinstance(old, str) and isinstance(new, str) else None
    return Change(label, old, new, diff, field)


def text_diff(old: str, new: str) -> SafeString:
    """The new text as HTML, with removed words in <del> and added ones in <ins>."""
    before, after = _words(old, new)
    parts: list[tuple[str, list[str]]] = []
    removed: list[str] = []
    added: list[str] = []
    for old_words, new_words in _aligned(before, after, MATCHING_DEPTH):
        # Changes that only a space divides are joined, so that a rewritten phrase reads as one.
        if old_words != new_words or (old_words == [" "] and (removed or added)):
            removed += old_words
            added += new_words
        elif old_words:
            parts += [*_changed(removed, added), ("span", old_words)]
            removed, added = [], []
    runs = groupby((part for part in [*parts, *_changed(removed, added)] if part[1]), key=lambda part: part[0])
    texts = ((tag, "".join(word for _, words in run for word in words)) for tag, run in runs)
    return mark_safe("".join(f"<{tag}>{html.escape(text)}</{tag}>" for tag, text in texts if text))  # noqa: S308


def _words(old: str, new: str) -> list[list[str]]:
    """Each text in pieces. What long texts share at either end, up to a space, is one piece."""
    start = old.rfind(" ", 0, _shared_start(old, new)) + 1
    end = old[::-1].rfind(" ", 0, _shared_start(old[start:][::-1], new[start:][::-1])) + 1
    middles = [text[start : len(text) - end] for text in (old, new)]
    is_short = max(map(len, middles)) <= MATCHED_CHARACTERS
    return [
        [old[:start], *(re.findall(r"\w+|\s+|\W", middle) if is_short else [middle]), old[len(old) - end :]]
        for middle in middles
    ]


def _changed(removed: list[str], added: list[str]) -> list[tuple[str, list[str]]]:
    if removed[-1:] == added[-1:] == [" "]:
        return [("del", removed[:-1]), ("ins", added[:-1]), ("span", [" "])]
    return [("del", removed), ("ins", added)]


def _aligned(before: list[str], after: list[str], depth: int) -> Iterator[tuple[list[str], list[str]]]:
    """Both texts in pairs of runs, each equal or changed: a patience diff."""
    start = _shared_start(before, after)
    end = _shared_start(before[start:][::-1], after[start:][::-1])
    removed, added = before[start : len(before) - end], after[start : len(after) - end]
    yield before[:start], before[:start]
    old_from = new_from = 0
    for old_at, new_at in (anchors := _anchors(removed, added) if depth and removed and added else []):
        yield from _aligned(removed[old_from:old_at], added[new_from:new_at], depth - 1)
        yield [added[new_at]], [added[new_at]]
        old_from, new_from = old_at + 1, new_at + 1
    rest = removed[old_from:], added[new_from:]
    yield from _aligned(*rest, depth - 1) if anchors else [rest]
    yield before[len(before) - end :], before[len(before) - end :]


def _anchors(before: list[str], after: list[str]) -> list[tuple[int, int]]:
    """The places of the longest ordered run of words that each text has once, or failing those, equally often."""
    old_places, new_places = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    for places, words in ((old_places, before), (new_places, after)):
        for place, word in enumerate(words):
            if not word.isspace():
                places[word].append(place)
    even = [(places, new_places[word]) for word, places in old_places.items() if len(new_places[word]) == len(places)]
    pairs = sorted(
        pair for both in ([each for each in even if len(each[0]) == 1] or even) for pair in zip(*both, strict=True)
    )
    # For each length, the lowest place in `after` at which a run so long ends, and that run as a linked list.
    ends: list[int] = []
    runs: list[Any] = []
    for pair in pairs:
        length = bisect_left(ends, pair[1])
        ends[length : length + 1], runs[length : length + 1] = [pair[1]], [(pair, runs[length - 1] if length else None)]
    found, link = [], runs[-1] if runs else None
    while link:
        pair, link = link
        found.append(pair)
    return found[::-1]


def _shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (ours, theirs) in pairs if ours != theirs), min(len(one), len(other)))
