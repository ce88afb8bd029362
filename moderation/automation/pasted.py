"""Lists in a text box, as people paste them: from a file, a spreadsheet or another tool's settings."""

import re
from collections.abc import Iterable

_SEPARATORS = r",;\t\n\u3001\uff0c"
# In quotes, an entry stays whole, and two quotes stand for one.
_ENTRY = re.compile(
    rf'^#[ #].*|[ ]*"(?P<quoted>(?:[^"]|"")*+)"[ ]*(?=[{_SEPARATORS}]|\Z)|(?P<bare>[^{_SEPARATORS}]+)', re.MULTILINE
)
_DECORATION = re.compile(r"\A(?:[-*\u2022]|\d+[.)])\s+|\A[-=_]+\Z")
# An address with a path stays as it is, and is refused: it means less than its whole domain.
_AROUND_A_DOMAIN = re.compile(r"\A(?:https?://|\*?\.|@)|[/.]\Z", re.IGNORECASE)
_HOSTS_FILE = re.compile(r"\A(?:0\.0\.0\.0|127\.0\.0\.1)(?:\s+|\Z)")


def entries(text: str) -> list[str]:
    """Each once, without bullets, rulers or comments."""
    found = (
        each["quoted"].replace('""', '"') if each["quoted"] else _DECORATION.sub("", (each["bare"] or "").strip())
        for each in _ENTRY.finditer(re.sub("\r\n?", "\n", text.lstrip("\ufeff")))
    )
    return list(dict.fromkeys(filter(None, found)))


def domains(text: str) -> list[str]:
    pieces = (piece for entry in entries(text) for piece in _HOSTS_FILE.sub("", entry).split())
    return list(dict.fromkeys(_AROUND_A_DOMAIN.sub("", piece) for piece in pieces))


def shown(listed: Iterable[object]) -> str:
    """The text that `entries` reads back as this list."""
    texts = dict.fromkeys(re.sub("\r\n?", "\n", str(each)) for each in listed)
    return "\n".join(each if entries(each) == [each] and '"' not in each else _quoted(each) for each in texts)


def _quoted(entry: str) -> str:
    return '"' + entry.replace('"', '""') + '"'
