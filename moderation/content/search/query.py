"""Reading what somebody typed: words, "a phrase", this or that, -without."""

import re
from typing import NamedTuple

from moderation.content.search import text
from moderation.content.search.lexicon import Lexicon
from moderation.content.search.text import Words

# Phones type curly quotes.
_TERM = re.compile(r'(-*)(?:["“”„]([^"“”„]*)["“”„]?|([^\s"“”„!&|()]+))')
# What an address may begin with or not, and still be the same.
_ADDRESS_START = re.compile(r"^(?:https?://)?(?:www\.)?(?=[\w-]+\.\w)", re.IGNORECASE)


class Query(NamedTuple):
    tsquery: str
    # Those to mark in an excerpt.
    lexemes: set[str]


def parsed(q: str) -> Query:
    terms = [
        (minus == "-", bare, text.split(_ADDRESS_START.sub("", quoted or bare)))
        for minus, quoted, bare in _TERM.findall(q)
    ]
    lexicon = Lexicon(written for _, _, written in terms)
    alternatives: list[list[str]] = [[]]
    wanted: set[str] = set()
    for place, (excluded, bare, written) in enumerate(terms):
        if bare.lower() == "or" and not excluded and 0 < place < len(terms) - 1:
            alternatives.append([])
        elif steps := _steps(written, lexicon):
            alternatives[-1].append(f"{'!' * excluded}({_phrase(steps)})")
            if not excluded:
                wanted.update(*steps.values())
    return Query(" | ".join(" & ".join(each) for each in alternatives if each), wanted)


def _steps(written: Words, lexicon: Lexicon) -> dict[int, set[str]]:
    """For each place in a term, the lexemes of which one must be there."""
    pairs = lexicon.pairs(written)
    steps = {
        place: {pairs[place]} if place in pairs else lexicon.lexemes[word]
        for place, word in enumerate(written.words)
        if place in pairs or place - 1 not in pairs
    }
    return {place: lexemes for place, lexemes in steps.items() if lexemes}


def _phrase(steps: dict[int, set[str]]) -> str:
    phrase, last = "", None
    for place, lexemes in steps.items():
        phrase += ("" if last is None else f" <{place - last}> ") + f"({' | '.join(sorted(lexemes))})"
        last = place
    return phrase


def in_any_order(tsquery: str) -> str:
    return re.sub(r" <\d+> ", " & ", tsquery)
