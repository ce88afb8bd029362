"""Lists in a text box, as people paste them: from a file, a spreadsheet or another tool's settings."""

import re
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from ledger.errors import Invalid

_SEPARATORS = r",;|\t\n\v\f\x85\u2028\u2029\u060c\u3001\uff0c\uff1b"
# Word's own bullets are in Unicode's private area.
_BULLET = r"(?:[-*\u00b7\u2013\u2022\u25aa\u25e6\uf0a7\uf0b7]|\d+[.)]|\(\d+\))"
# A word processor puts a tab after a bullet, which may also be "o", "b.", "iv)" or "1.2".
_TABBED_BULLET = rf"^[ \t]*+(?:{_BULLET}|o|\(?(?:[a-zA-Z]|[ivxIVX]+)[.)]|\d+(?:\.\d+)+\.?)\t"
# In quotes, an entry stays whole, and two straight quotes stand for one.
_QUOTED = r'(?:"(?P<straight>(?:[^"]|"")*+)"|[“„](?P<curly>[^“”„\n]*+)[”“])'
_SKIPPED_OR_QUOTED = rf"^#[ #].*|{_TABBED_BULLET}|[ ]*+(?:{_BULLET}[ ]+)?{_QUOTED}[ ]*(?=[{_SEPARATORS}]|\Z)"
_BARE = rf"[^{_SEPARATORS}]"
_ENTRY = re.compile(rf"{_SKIPPED_OR_QUOTED}|(?P<bare>{_BARE}++)|(?P<end>\n)", re.MULTILINE)
# The comma in "1,000 dollars" separates nothing.
_PHRASE = re.compile(rf"{_SKIPPED_OR_QUOTED}|(?P<bare>(?:{_BARE}|(?<=\d),(?=\d{{3}}\b))++)|(?P<end>\n)", re.MULTILINE)
# As in "casino # added in May", and in "f # minor".
_COMMENT = re.compile(r"(?<!\S)# ")
# A spreadsheet leaves no space after a separator, and a person does.
_NEXT_CELL = re.compile(r"\t|[,;](?! )")
_DECORATION = re.compile(rf"\A{_BULLET}\s+|\A[-=_\u200b\ufeff]+\Z")
_NUMBER = re.compile(r"-?[\d.]+%?")
# An address with a path stays as it is, and is refused: it means less than its whole domain.
_AROUND_A_DOMAIN = re.compile(r"\A(?:https?://|\*?[.@])|[/.^]\Z", re.IGNORECASE)
_LOCAL_NAME = r"(?:localhost(?:\.localdomain)?|local|broadcasthost|ip6-[a-z]+|0\.0\.0\.0)"
_HOSTS_FILE = re.compile(
    rf"^[\da-f]*[.:][\da-f.:]*+(?:%\w+)?(?:[ \t]+{_LOCAL_NAME}(?!\S))+"
    r"|^(?:0\.0\.0\.0|127\.0\.0\.1)[ \t]+|(?<!\S)#[^\r\n]*",
    re.MULTILINE,
)


class Row(list[str]):
    """The entries of one line."""

    has_cells = False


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
        _quoted(each) if _COMMENT.search(each) or set(each) & set('"“”„') or entries(each) != [each] else each
        for each in texts
    )


def _quoted(entry: str) -> str:
    return '"' + entry.replace('"', '""') + '"'


def _rows(text: str, entry: re.Pattern[str]) -> list[Row]:
    text = re.sub("\r\n?", "\n", text.lstrip("\ufeff"))
    with suppress(msgspec.DecodeError, UnicodeError):
        return [Row(msgspec.json.decode(text, type=list[str]))]
    rows = [Row()]
    for each in entry.finditer(text):
        bare = _DECORATION.sub("", (each["bare"] or "").strip())
        if _COMMENT.search(bare):
            raise Invalid(f"“{bare[:100]}” may have a comment. Remove that, or put the whole phrase in quotes.")
        if each["end"]:
            rows.append(Row())
        elif found := (each["straight"] or "").replace('""', '"') or each["curly"] or bare:
            rows[-1].has_cells |= bool(rows[-1] and _NEXT_CELL.match(text, each.start() - 1))
            rows[-1].append(found)
    return rows


def _unless_a_table(rows: list[Row]) -> list[Row]:
    """Another column, with such as "3" or "high" in it, would match ordinary posts."""
    columns = zip(*(row for row in rows if row[1:]), strict=False)
    if sum(row.has_cells for row in rows) > 1 or any(map(_is_ranks_or_labels, list(columns)[1:])):
        raise Invalid(
            "This looks like a table, whose other columns would be looked for too. Paste only the list's own column, "
            "or put each entry on a line of its own."
        )
    return rows


def _is_ranks_or_labels(column: tuple[str, ...]) -> bool:
    numbers = sum(bool(_NUMBER.fullmatch(each)) for each in column)
    return numbers >= max(2, len(column) - 1) or 4 * len(set(column)) <= 3 * len(column)


def _each_once(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(each for row in rows for each in row))
