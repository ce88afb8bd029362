"""Members' text on its way to PostgreSQL's parser, and excerpts on their way back."""

import re
import unicodedata

from django.utils.html import escape
from django.utils.safestring import SafeString

# A tsvector holds 1 MB and 16,383 positions. A part of this length fits, whatever it is made of.
PART_CHARACTERS = 50_000
TITLE_CHARACTERS = 300
EXCERPT_CHARACTERS = 800
_LONGEST_WORD = 2000

# The parser drops whatever looks like an HTML tag, and takes "road/gravel" for one word. So those characters
# pass through it as control characters, which only separate words. Two more mark the hits in an excerpt.
START, STOP = "\x01", "\x02"
_DISGUISE = tuple(zip("\x01\x02\x03\x04\x05<>/", "     \x03\x04\x05", strict=True))
_REVEAL = str.maketrans("\x03\x04\x05", "<>/")


def prepared(text: str) -> str:
    # `translate` is a hundred times slower on a long text, once it has one character beyond ASCII.
    text = unicodedata.normalize("NFC", text)
    for character, disguise in _DISGUISE:
        text = text.replace(character, disguise)
    return text


def parts(text: str) -> list[str]:
    """The prepared text, cut between words where it is too long for one tsvector."""
    rest, cut = prepared(text), []
    while len(rest) > PART_CHARACTERS:
        end = max(rest.rfind(space, PART_CHARACTERS - _LONGEST_WORD, PART_CHARACTERS) for space in " \n")
        end = PART_CHARACTERS if end < 0 else end
        cut.append(rest[:end])
        rest = rest[end:]
    return [*cut, rest]


def query(text: str) -> str:
    """`websearch_to_tsquery` takes anything but a long run of minus signs, which overflows its stack."""
    return re.sub(r"-[\s-]*-", " ", re.sub(r"[!&|()]", " ", prepared(text)))


def as_html(headline: str) -> SafeString:
    """Escaped, with the hits in <mark>."""
    plain = " ".join(headline.translate(_REVEAL).split())
    # PostgreSQL counts words, and there can be any amount of anything between two.
    if len(plain) > EXCERPT_CHARACTERS:
        start = max(0, plain.find(START) - EXCERPT_CHARACTERS // 4)
        plain = plain[start : start + EXCERPT_CHARACTERS]
        plain += STOP * (plain.count(START) - plain.count(STOP))
    return SafeString(escape(plain).replace(START, "<mark>").replace(STOP, "</mark>"))
