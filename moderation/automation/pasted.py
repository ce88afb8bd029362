"""Lists in a text box, as people paste them: from a file, a spreadsheet or another tool's settings."""

import re
from collections.abc import Iterable

from ledger.errors import Invalid

_SEPARATORS = r",;|\t\n\v\f\x85\u2028\u2029\u060c\u3001\uff0c\uff1b"
_BULLET = r"(?:[-*\u2022]|\d+[.)])"
# In quotes, an entry stays whole, and two straight quotes stand for one.
_QUOTED = r'(?:"(?P<straight>(?:[^"]|"")*+)"|[“„](?P<curly>[^“”„\n]*+)[”“])'
_COMMENT_OR_QUOTED = rf"^#[ #].*|[ ]*+(?:{_BULLET}[ ]+)?{_QUOTED}[ ]*(?=[{_SEPARATORS}]|\Z)"
_ENTRY = re.compile(rf"{_COMMENT_OR_QUOTED}|(?P<bare>[^{_SEPARATORS}]+)", re.MULTILINE)
# The comma in "1,000 dollars" separates nothing.
_PHRASE = re.compile(rf"{_COMMENT_OR_QUOTED}|(?P<bare>(?:[^{_SEPARATORS}]|(?<=\d),(?=\d{{3}}\b))++)", re.MULTILINE)
_DECORATION = re.compile(rf"\A{_BULLET}\s+|\A[-=_\u200b\ufeff]+\Z")
# An address with a path stays as it is, and is refused: it means less than its whole domain.
_AROUND_A_DOMAIN = re.compile(r"\A(?:https?://|\*?\.|@)|[/.]\Z", re.IGNORECASE)
_HOSTS_FILE = re.compile(r"^(?:0\.0\.0\.0|127\.0\.0\.1)\s+(?:localhost(?!\S))?|[ \t]#[^\r\n]*", re.MULTILINE)


def entries(text: str, entry: re.Pattern[str] = _ENTRY) -> list[str]:
    """Each once, without bullets, rulers or comments."""
    found = (
        (each["straight"] or "").replace('""', '"')
        or each["curly"]
        or _DECORATION.sub("", (each["bare"] or "").strip())
        for each in entry.finditer(re.sub("\r\n?", "\n", text.lstrip("\ufeff")))
    )
    return list(dict.fromkeys(filter(None, found)))


def words(text: str) -> list[str]:
    return entries(text, _PHRASE)


def domains(text: str) -> list[str]:
    pieces = [piece for entry in entries(_HOSTS_FILE.sub("", text.lstrip("\ufeff"))) for piece in entry.split()]
    for piece in pieces:
        # A word of a heading, such as "forum" or "to", would stand for all domains with that ending.
        if "." not in piece.rstrip("."):
            raise Invalid(
                f"“{piece}” is not a domain. Write it like example.com, or like *.ru for all with one ending."
            )
    return list(dict.fromkeys(_AROUND_A_DOMAIN.sub("", piece) for piece in pieces))


def shown(listed: Iterable[object]) -> str:
    """The text that `entries` reads back as this list."""
    texts = dict.fromkeys(re.sub("\r\n?", "\n", str(each)) for each in listed)
    return "\n".join(
        each if entries(each) == [each] and not set(each) & set('"“”„') else _quoted(each) for each in texts
    )


def _quoted(entry: str) -> str:
    return '"' + entry.replace('"', '""') + '"'
