"""Lists in a text box, as people paste them: from a file, a spreadsheet or another tool's settings."""

import re
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from ledger.errors import Invalid

_SEPARATORS = r",;|\t\n\v\f\x85\u2028\u2029\u060c\u3001\uff0c\uff1b"
# Word's own bullets are in Unicode's private area.
_BULLET = r"(?:[-*\u00b7\u2013\u2022\u25aa\u25e6\uf0a7\uf0b7]|\d+[.)])"
# A word processor puts a tab after a bullet, which may also be "o", "b.", "iv)" or "1.2".
_TABBED_BULLET = rf"^[ \t]*+(?:{_BULLET}|o|(?:[a-zA-Z]|[ivx]+)[.)]|\d+(?:\.\d+)+\.?)\t"
_COMMENT = r"(?<=[ \t])# +[^\d\s]"
# In quotes, an entry stays whole, and two straight quotes stand for one.
_QUOTED = r'(?:"(?P<straight>(?:[^"]|"")*+)"|[“„](?P<curly>[^“”„\n]*+)[”“])'
_SKIPPED_OR_QUOTED = (
    rf"^#[ #].*|{_COMMENT}.*|{_TABBED_BULLET}|[ ]*+(?:{_BULLET}[ ]+)?{_QUOTED}[ ]*(?=[{_SEPARATORS}]|{_COMMENT}|\Z)"
)
_BARE = rf"(?!{_COMMENT})[^{_SEPARATORS}]"
_ENTRY = re.compile(rf"{_SKIPPED_OR_QUOTED}|(?P<bare>(?:{_BARE})++)|(?P<end>\n)", re.MULTILINE)
# The comma in "1,000 dollars" separates nothing.
_PHRASE = re.compile(rf"{_SKIPPED_OR_QUOTED}|(?P<bare>(?:{_BARE}|(?<=\d),(?=\d{{3}}\b))++)|(?P<end>\n)", re.MULTILINE)
_DECORATION = re.compile(rf"\A{_BULLET}\s+|\A[-=_\u200b\ufeff]+\Z")
_NUMBER = re.compile(r"-?[\d.]+%?")
# An address with a path stays as it is, and is refused: it means less than its whole domain.
_AROUND_A_DOMAIN = re.compile(r"\A(?:https?://|\*?[.@])|[/.^]\Z", re.IGNORECASE)
_LOCAL_NAME = r"(?:localhost(?:\.localdomain)?|local|broadcasthost|ip6-[a-z]+|0\.0\.0\.0)"
_HOSTS_FILE = re.compile(
    rf"^[\da-f]*[.:][\da-f.:]*+(?:%\w+)?(?:[ \t]+{_LOCAL_NAME}(?!\S))+|^(?:0\.0\.0\.0|127\.0\.0\.1)\s+|[ \t]#[^\r\n]*",
    re.MULTILINE,
)


def entries(text: str) -> list[str]:
    """Each once, without bullets, rulers or comments."""
    return _each_once(_rows(text, _ENTRY))


def words(text: str) -> list[str]:
    return _each_once(_unless_a_table(_rows(text, _PHRASE)))


def domains(text: str) -> list[str]:
    rows = _rows(_HOSTS_FILE.sub("", text.lstrip("\ufeff")).replace("[.]", "."), _ENTRY)
    pieces = [piece for entry in _each_once(_unless_a_table(rows)) for piece in entry.split()]
    for piece in pieces:
        # A word of a heading, such as "to", or ".com" after a stray space, would stand for all with that ending.
        if "." not in piece.strip("."):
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


def _rows(text: str, entry: re.Pattern[str]) -> list[list[str]]:
    """The entries of each line."""
    text = re.sub("\r\n?", "\n", text.lstrip("\ufeff"))
    with suppress(msgspec.DecodeError, UnicodeError):
        return [msgspec.json.decode(text, type=list[str])]
    rows: list[list[str]] = [[]]
    for each in entry.finditer(text):
        quoted = (each["straight"] or "").replace('""', '"') or each["curly"]
        if each["end"]:
            rows.append([])
        elif found := quoted or _DECORATION.sub("", (each["bare"] or "").strip()):
            rows[-1].append(found)
    return rows


def _unless_a_table(rows: list[list[str]]) -> list[list[str]]:
    """A column of ranks or labels, such as "3" or "high", would match ordinary posts."""
    for column in zip(*(row for row in rows if row[1:]), strict=False):
        numbers = sum(bool(_NUMBER.fullmatch(each)) for each in column)
        if numbers >= max(2, len(column) - 1) or 4 * len(set(column)) <= 3 * len(column):
            raise Invalid(
                f"This looks like a table, with “{column[-1][:50]}” in a column beside the list. Paste only the "
                "list's own column, or put each entry on a line of its own."
            )
    return rows


def _each_once(rows: list[list[str]]) -> list[str]:
    return list(dict.fromkeys(each for row in rows for each in row))
