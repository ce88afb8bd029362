"""Cutting members' text into words. PostgreSQL's parser is not used, since what it calls a letter depends on locale."""

import unicodedata
from typing import NamedTuple

import regex

from moderation.content.scripts import UNSPACED

# A tsvector holds 1 MB and 16,383 positions. A part of this length fits, whatever it is made of.
PART_CHARACTERS = 40_000
# Where each character takes a position.
UNSPACED_PART_CHARACTERS = 15_000
TITLE_CHARACTERS = 300
WORD_CHARACTERS = 200

# Unicode calls U+02BC a letter, and people type it as an apostrophe.
_LETTER = rf"[[\p{{L}}\p{{Nd}}\p{{Nl}}]--{UNSPACED}--\u02bc]"
_WORD = regex.compile(
    # In an address, %2F and its like stand for punctuation.
    r"%(?:[23][0-9A-Fa-f]|40)(*SKIP)(*FAIL)|"
    rf"((?:[a-zA-Z0-9]|{_LETTER})[a-zA-Z0-9{_LETTER}\p{{Mn}}\p{{Mc}}\p{{Cf}}]*+|(?={UNSPACED})\X|\p{{ExtPict}})",
    regex.VERSION1,
)
_UNSPACED = regex.compile(UNSPACED, regex.VERSION1)
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
# Accents, and the vowel signs that Hebrew and Arabic mostly leave out. Other scripts' marks are part of the spelling.
_ACCENT = regex.compile(r"[\u0300-\u036f\u0640\u064b-\u065f\u0670[\p{Hebrew}&&\p{Mn}]]", regex.VERSION1)
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"})
_DOTS = (".", "\uff0e")
_PAUSES = " \n\u3001\u3002\uff0c"


class Words(NamedTuple):
    """A text as it was written: `gaps[n]` comes before `words[n]`, and one more gap ends it."""

    words: list[str]
    gaps: list[str]
    # The words that make a pair with the next, and what joins the two. Pairs are indexed as well as words. They find
    # a domain exactly, even `t.me`, and a word of any length in a script that is written without spaces.
    joints: dict[int, str]


def split(text: str) -> Words:
    pieces = _WORD.split(text)
    words, gaps = pieces[1::2], pieces[::2]
    joints = {}
    for place, gap in enumerate(gaps[1:-1]):
        if gap in _DOTS:
            joints[place] = "."
        elif gap in ("", "\u200b") and _UNSPACED.match(words[place]) and _UNSPACED.match(words[place + 1]):
            joints[place] = ""
    return Words(words, gaps, joints)


def folded(word: str) -> str:
    """In lower case and ordinary letters, without invisible characters."""
    word = word[:WORD_CHARACTERS]
    if word.isascii():
        return word.lower()
    plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", _INVISIBLE.sub("", word)).casefold())
    # One ligature can stand for a whole sentence, and a text of those would not fit in a tsvector.
    return plain if len(plain.encode()) <= 4 * len(word) else word


def unaccented(word: str) -> str:
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word))).translate(_PLAIN)


def parts(text: str) -> list[str]:
    """The text, cut between words where it is too long for one tsvector."""
    length = PART_CHARACTERS if text.isascii() or not _UNSPACED.search(text) else UNSPACED_PART_CHARACTERS
    start, cut = 0, []
    while (end := start + length) < len(text):
        pause = max(text.rfind(each, end - 10 * WORD_CHARACTERS, end) for each in _PAUSES)
        cut.append(text[start : end if pause < 0 else pause])
        # With nowhere to cut, the parts overlap, so that one of them has the word whole.
        start = end - WORD_CHARACTERS if pause < 0 else pause
    return [*cut, text[start:]]
