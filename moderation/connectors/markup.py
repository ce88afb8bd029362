"""The text of a platform's HTML."""

import re
from html.parser import HTMLParser

BREAKS = {"br": "\n", "li": "\n"} | dict.fromkeys(["p", "blockquote", "pre", "ul", "ol", "h1", "h2", "h3"], "\n\n")


def text_of(html: str) -> str:
    """A link's address follows its words, unless they show it, since a moderator must see where it leads."""
    reader = _Reader()
    # Python's parser raises on a marked section that it does not know. No browser shows one as markup.
    reader.feed(html.replace("<![", "&lt;!["))
    reader.close()
    return re.sub(r"\n{3,}", "\n\n", "".join(reader.parts)).strip()


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._address, self._link_starts = "", 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.parts.append(BREAKS.get(tag, ""))
        if tag == "a":
            self._address, self._link_starts = dict(attrs).get("href") or "", len(self.parts)

    def handle_endtag(self, tag: str) -> None:
        if tag == "a" and self._address:
            if not _shows("".join(self.parts[self._link_starts :]), self._address):
                self.parts.append(f" ({self._address})")
            self._address = ""
        elif tag not in ("br", "li"):
            self.parts.append(BREAKS.get(tag, ""))

    def handle_data(self, data: str) -> None:
        self.parts.append(data)


def _shows(words: str, address: str) -> bool:
    """A mention or a hashtag counts, if it leads to a page of that name."""
    page = f"/{words}" if words.startswith("@") else f"/tags/{words[1:]}" if words.startswith("#") else None
    return words == address or (page is not None and address.lower().endswith(page.lower()))
