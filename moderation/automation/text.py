"""What conditions look for in text. All of it takes time in proportion to the text's length."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

import re2

from moderation.content.search import text as search

_ASCII_WORD = re.compile(r"[a-z0-9]+")
_HOST = re.compile(r"[\w.-]+")
_LINK = re.compile(r"""(?:https?://|\bwww\.)[^\s<>"')\]]+""")
MOST_LABELS = 10


def plain(text: str) -> str:
    """Without case, accents or invisible characters."""
    if text.isascii():
        return text.lower()
    step = search.WORD_CHARACTERS
    return "".join(search.unaccented(search.folded(text[at : at + step])) for at in range(0, len(text), step))


class Text:
    """One text, with each of its forms worked out once however many automations ask."""

    def __init__(self, stored: str) -> None:
        self.stored = stored

    @cached_property
    def encoded(self) -> bytes:
        return self.stored.encode()

    @cached_property
    def plain(self) -> str:
        return plain(self.stored)

    @cached_property
    def words(self) -> list[str]:
        is_simple = self.plain.isascii() and "%" not in self.plain
        return _ASCII_WORD.findall(self.plain) if is_simple else search.split(self.plain).words

    @cached_property
    def links(self) -> int:
        return len(_LINK.findall(self.plain))

    @cached_property
    def domains(self) -> list[str]:
        """Each host that it names, with the domains above it."""
        return [domain for run in _HOST.findall(self.plain.replace("\u3002", ".")) for domain in _domains_of(run)]


def _domains_of(run: str) -> Iterator[str]:
    labels = run.strip(".-_").split(".")[-MOST_LABELS:] if "." in run else []
    return (".".join(labels[start:]) for start in range(len(labels)))


class Pattern:
    """RE2 never backtracks, so no pattern can be slow. It raises `re2.error` for what it does not support."""

    def __init__(self, pattern: str) -> None:
        options = re2.Options()
        options.log_errors, options.never_capture = False, True
        self._search = re2.compile(pattern.encode(), options).search

    def find(self, text: Text) -> str | None:
        return found.group().decode(errors="replace") if (found := self._search(text.encoded)) else None


class Words:
    """Whole words and phrases."""

    def __init__(self, listed: Iterable[str]) -> None:
        self._phrases = {tuple(Text(each).words): each for each in listed}
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        for phrase in self._phrases:
            self._lengths[phrase[0]].add(len(phrase))

    def find(self, text: Text) -> str | None:
        words = text.words
        if not self._lengths.keys().isdisjoint(words):
            for start, word in enumerate(words):
                for length in self._lengths.get(word, ()):
                    if listed := self._phrases.get(tuple(words[start : start + length])):
                        return listed
        return None


class Domains:
    """Domains and all below them, with or without `https://`."""

    def __init__(self, listed: Iterable[str]) -> None:
        self._listed = {}
        for each in listed:
            self._listed[plain(each)] = each
            with suppress(UnicodeError):
                self._listed[each.lower().encode("idna").decode()] = each

    def find(self, text: Text) -> str | None:
        return next((self._listed[domain] for domain in text.domains if domain in self._listed), None)


FINDERS: dict[str, type[Pattern | Words | Domains]] = {"matches": Pattern, "words": Words, "domains": Domains}
