"""A post without its code, whether that is written in Markdown, HTML or BBCode."""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_TICKS = re.compile(r"(`+)")
_TAGGED = re.compile(r"<(code|pre)[\s>].*?(?:</\1>|\Z)|\[code[=\]].*?(?:\[/code]|\Z)", re.DOTALL | re.IGNORECASE)


def of(text: str) -> str:
    blocks = [token.content for token in _markdown().parse(text) if token.type in ("inline", "html_block")]
    return _TAGGED.sub(" ", "\n".join(map(_without_spans, blocks)))


@cache
def _markdown() -> "MarkdownIt":
    """Loaded at first use, since the web process never needs it."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("zero", {"html": True}).enable(["code", "fence", "list", "blockquote", "html_block"])
    # Paragraphs stay as they are: the library takes quadratic time over some.
    return parser.disable(["inline", "text_join"])


def _without_spans(block: str) -> str:
    """A span runs from some backticks to as many again. Backticks that are never matched are only text."""
    pieces = _TICKS.split(block)
    last = {piece: place for place, piece in enumerate(pieces)}
    kept, opening = [], None
    for place, piece in enumerate(pieces):
        if opening:
            opening = None if piece == opening else opening
        elif place % 2 and last[piece] > place:
            opening = piece
        else:
            kept.append(piece)
    return " ".join(kept)
