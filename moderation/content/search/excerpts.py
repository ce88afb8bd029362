"""Showing where a text matched, in its author's own spelling."""

import re
from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest
from html import escape
from itertools import accumulate, chain
from typing import NamedTuple

from django.utils.safestring import SafeString

from moderation.content.search import text
from moderation.content.search.lexicon import Lexicon
from moderation.content.search.text import Words

FRAGMENTS = 2
# In characters: hits within one stretch are shown together, with some context on either side.
STRETCH = 160
CONTEXT = 70
_BLANKS = re.compile(r"[\s\x00-\x1f]+")


class Mark(NamedTuple):
    start: int
    end: int
    lexeme: str


def of(texts: Sequence[str], lexemes: set[str]) -> list[SafeString]:
    """For each text, escaped HTML with the hits in <mark>."""
    texts = [_BLANKS.sub(" ", each).strip() for each in texts]
    split = [text.split(each) for each in texts]
    lexicon = Lexicon(split)
    hits = {word: min(own & lexemes) for word, own in lexicon.lexemes.items() if not own.isdisjoint(lexemes)}
    marks = [_marks(each, hits, lexicon.pairs(each), lexemes) for each in split]
    return [
        SafeString(" … ".join(_html(whole, start, end, own) for start, end in _fragments(whole, own)))
        for whole, own in zip(texts, marks, strict=True)
    ]


def _marks(written: Words, hits: dict[str, str], pairs: dict[int, str], lexemes: set[str]) -> list[Mark]:
    found = [(place, place, hits[word]) for place, word in enumerate(written.words) if word in hits]
    found += [(place, place + 1, lexeme) for place, lexeme in pairs.items() if lexeme in lexemes]
    # Each word's start, and then its end.
    edges = list(accumulate(map(len, chain.from_iterable(zip(written.gaps, written.words, strict=False)))))
    return sorted(Mark(edges[2 * first], edges[2 * last + 1], lexeme) for first, last, lexeme in found)


def _fragments(whole: str, marks: list[Mark]) -> list[tuple[int, int]]:
    """A short text whole. Otherwise the stretches with the most different hits, or its start if it has none."""
    if len(whole) <= text.TITLE_CHARACTERS:
        return [(0, len(whole))]
    stretches = defaultdict(list)
    for mark in marks:
        stretches[mark.start // STRETCH].append(mark)
    best = nlargest(FRAGMENTS, stretches.values(), key=lambda stretch: len({mark.lexeme for mark in stretch}))
    spans = [(stretch[0].start, min(stretch[-1].end, stretch[0].start + 2 * STRETCH)) for stretch in sorted(best)]
    return _merged([_with_context(whole, *span) for span in spans or [(0, STRETCH)]])


def _with_context(whole: str, start: int, end: int) -> tuple[int, int]:
    """Wider, and ending between words if there is a space near."""
    left, right = max(0, start - CONTEXT), min(len(whole), end + CONTEXT)
    if left > 0:
        left = max(left, whole.find(" ", left, left + CONTEXT // 2) + 1)
    if right < len(whole) and (space := whole.rfind(" ", right - CONTEXT // 2, right)) > 0:
        right = space
    return left, right


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in spans:
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _html(whole: str, start: int, end: int, marks: list[Mark]) -> str:
    html = ""
    for first, last in _merged([(mark.start, min(mark.end, end)) for mark in marks if start <= mark.start < end]):
        html += f"{escape(whole[start:first])}<mark>{escape(whole[first:last])}</mark>"
        start = last
    return html + escape(whole[start:end])
