"""What conditions look for in text. All of it takes time in proportion to the text's length."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from urllib.parse import unquote

import re2
import regex

from moderation.content.search import text as search

_ASCII_WORD = re.compile(r"[a-z0-9]+")
# Splitting by this is three times as fast as finding by that.
_ONLY_WORDS = {code: code if _ASCII_WORD.match(chr(code)) else ord(" ") for code in range(128)}
_ENTITY = re.compile(r"&#?\w{1,32};")
_HOST, _ASCII_HOST = re.compile(r"[\w.-]+"), re.compile(r"[\w.-]+", re.ASCII)
# A letter of a host, in a script that is written with spaces.
_SPACED = r"(?:[^\W\u2e80-\U0010ffff]|-)"
_SPACED_HOST = re.compile(rf"(?:{_SPACED}|\.)+")
# In Japanese, "www" is also laughter, so there must be a domain after it.
_WWW = rf"(?<![a-z0-9])www\.(?={_SPACED}{{1,63}}\.\w|[\w-]{{1,63}}\.[a-z]{{2}})"
# An address ends where the next begins, unless that is in its path or its query.
_NEXT_LINK = rf"(?<![/=:])https?://|(?:(?<![!-~])|(?<=[;|])|(?<=\.\.)){_WWW}"
_LINK = re.compile(
    rf"""(?:https?://(?:www\.)?|{_WWW})(\[?(?:(?!{_NEXT_LINK})[^\s<>"'`,)\[\]\u2018-\u201f«»\u3001\u3002])++)"""
)
# A link's label in Markdown, HTML or BBCode. It is often the address again, cut short or escaped.
_LABEL = re.compile(
    r"\[[^\s\[\]]++\](?=\(https?://)|(<a\s(?=[^<>]*://)[^<>]*+>|\[url=[^\[\]]*+\])[^\s<\[]*+(?=</a>|\[/url\])"
)
# Unlike punctuation, these are part of what is meant: `c++` is not `c`, and the masked `f---` is not `f`.
_SYMBOL = regex.compile(r"[\p{S}#%&*@]|[-_]{2}|\A[a-z0-9]\p{P}+\Z")
# What could make a pattern match a text, and not the same text between others.
_ANCHOR = re.compile(r"[$^]|\\[Az]")
MOST_LABELS = 10


def plain(text: str, *, keep_accents: bool = False) -> str:
    """Without case, accents, invisible characters or HTML's escapes."""
    if "&" in text:
        text = _ENTITY.sub(lambda found: html.unescape(found[0]), text)
    if text.isascii():
        return text.lower()
    step = search.WORD_CHARACTERS
    pieces = (search.folded(text[at : at + step]) for at in range(0, len(text), step))
    return "".join(pieces if keep_accents else map(search.unaccented, pieces))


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
        return self.plain.translate(_ONLY_WORDS).split() if is_simple else search.split(self.plain).words

    @cached_property
    def links(self) -> int:
        """Different addresses."""
        if "://" not in self.plain and "www." not in self.plain:
            return 0
        return len({address.rstrip("/.;:!?|*_") for address in _LINK.findall(_LABEL.sub(r"\1 ", self.plain))})

    @cached_property
    def domains(self) -> list[str]:
        """Each host that it names, with its accents and without, and the domains above it."""
        dotted = _dotted(plain(unquote(self.plain)) if "%" in self.plain else self.plain)
        runs = _HOST.findall(dotted)
        if not dotted.isascii():
            # Some scripts leave no space around an address.
            runs += _ASCII_HOST.findall(dotted)
        if dotted and not (self.stored.isascii() and "%" not in self.stored and "&" not in self.stored):
            accented = _dotted(plain(unquote(self.stored), keep_accents=True))
            runs += _HOST.findall(accented) + _SPACED_HOST.findall(accented)
        return [domain for run in dict.fromkeys(runs) for domain in _domains_of(run)]


class Texts:
    """A page of texts. Most conditions find nothing in any of them, which one look at the whole can tell."""

    def __init__(self, texts: Sequence[Text]) -> None:
        self._texts = texts

    @cached_property
    def encoded(self) -> bytes:
        return b"\n".join(text.encoded for text in self._texts)

    @cached_property
    def words(self) -> set[str]:
        return set().union(*(text.words for text in self._texts))

    @cached_property
    def domains(self) -> set[str]:
        return set().union(*(text.domains for text in self._texts))


def _dotted(text: str) -> str:
    """Only the pieces that could hold a host."""
    pieces = text.replace("\u3002", ".").replace("..", " ").split()
    return " ".join(piece for piece in pieces if "." in piece.strip("."))


def _domains_of(run: str) -> Iterator[str]:
    if "." in (host := run.strip(".-_")):
        labels = host.split(".")[-MOST_LABELS:]
        yield from (".".join(labels[start:]) for start in range(len(labels)))
        # To people, it is the same site.
        yield f"www.{host}"


class Pattern:
    """RE2 never backtracks, so no pattern can be slow. It raises `re2.error` for what it does not support."""

    def __init__(self, pattern: str) -> None:
        options = re2.Options()
        options.log_errors, options.never_capture = False, True
        self._search = re2.compile(pattern.encode(), options).search
        self._is_anchored = bool(_ANCHOR.search(pattern))

    def may_find(self, texts: Texts) -> bool:
        return self._is_anchored or bool(self._search(texts.encoded))

    def find(self, text: Text) -> str | None:
        return found.group().decode(errors="replace") if (found := self._search(text.encoded)) else None


class Words:
    """Whole words and phrases."""

    def __init__(self, listed: Iterable[str]) -> None:
        self._phrases: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        for each in listed:
            if phrase := tuple(Text(each).words):
                self._phrases[phrase].append(each)
                self._lengths[phrase[0]].add(len(phrase))

    def may_find(self, texts: Texts) -> bool:
        return not self._lengths.keys().isdisjoint(texts.words)

    def find(self, text: Text) -> str | None:
        words = text.words
        if self._lengths.keys().isdisjoint(words):
            return None
        phrases = dict.fromkeys(
            phrase
            for start, word in enumerate(words)
            for length in self._lengths.get(word, ())
            if (phrase := tuple(words[start : start + length])) in self._phrases
        )
        return next((each for phrase in phrases for each in self._phrases[phrase] if _has_symbols_of(each, text)), None)


def _has_symbols_of(listed: str, text: Text) -> bool:
    """An entry with symbols must also stand in the text as it is written."""
    if not _SYMBOL.search(written := plain(listed).strip()):
        return True
    before, after = (_ASCII_WORD.match(edge) for edge in (written[0], written[-1]))
    pattern = r"\s+".join(map(re.escape, written.split()))
    return bool(re.search(f"{'(?<![a-z0-9])' if before else ''}{pattern}{'(?![a-z0-9])' if after else ''}", text.plain))


class Domains:
    """Domains and all below them, with or without `https://`.

    An entry keeps its accents. It is often a look-alike, and without them it would be the domain that it imitates.
    """

    def __init__(self, listed: Iterable[str]) -> None:
        self._listed = {}
        for each in listed:
            self._listed[plain(each, keep_accents=True)] = each
            with suppress(UnicodeError):
                punycode = each.lower().encode("idna")
                self._listed[punycode.decode()] = each
                self._listed[plain(punycode.decode("idna"), keep_accents=True)] = each

    def may_find(self, texts: Texts) -> bool:
        return not self._listed.keys().isdisjoint(texts.domains)

    def find(self, text: Text) -> str | None:
        return next((self._listed[domain] for domain in text.domains if domain in self._listed), None)


Finder = Pattern | Words | Domains
FINDERS: dict[str, type[Finder]] = {"matches": Pattern, "words": Words, "domains": Domains}
