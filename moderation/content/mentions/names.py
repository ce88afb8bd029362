"""Finding the members that a text mentions."""

from datetime import datetime

import regex

from ledger import db
from ledger.errors import Unavailable
from moderation.content.mentions import prose
from moderation.content.scripts import UNSPACED

SQL = db.queries(__file__, "names")
LONGEST_NAME = 150
# Where no space ends a name, each length up to this is looked up.
LONGEST_UNSPACED_NAME = 32
_NAME = r"[\p{L}\p{N}_][\p{L}\p{N}_\p{M}\u200c\u200d]*+"
_SPACED = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}]"
# The apostrophe in O'Brien, and not that in Ann's or Ann'll.
_APOSTROPHE = rf"['\u2019](?={_SPACED})(?!(?i:s|d|m|ll|re|ve)(?!{_SPACED}))"
_UNSPACED_END = regex.compile(rf"(?<=.)(?={UNSPACED})|(?<={UNSPACED}\p{{M}}*)(?!\p{{M}})", regex.VERSION1)
# Turkish and Finnish put an ending after an apostrophe: Ahmet'in. One or two letters are a prefix: d'Souza, De'Andre.
_ENDING = regex.compile(r"(?<=.{3})['\u2019]\p{Ll}+$")
_MENTION = regex.compile(
    # Not in a URL.
    r"(?:://|\bwww\.)[!#-&*-;=?-Z_a-z~]*+(*SKIP)(*FAIL)|"
    # Not after a word or a slash, as in an e-mail address, unless that word's script has no spaces.
    rf"@(?<!(?:{_SPACED}\p{{M}}*_*|[@/])@)"
    # The underscores that open Markdown's emphasis.
    r"(?<=(_*)@)"
    # Not with a server after it: that is a member of another community.
    rf"({_NAME}(?:(?:[.-]|{_APOSTROPHE}){_NAME})*+)(?!@\w)",
    regex.VERSION1,
)


def names_in(text: str) -> list[str]:
    """Each `@name` outside code, once, in order."""
    found = _MENTION.findall(prose.of(text)) if _MENTION.search(text) else []
    names = (name.removesuffix(emphasis) for emphasis, name in found)
    return list(dict.fromkeys(name for name in names if 0 < len(name) <= LONGEST_NAME))


def require_members() -> None:
    """Names are only in the members' table, so while that is being rebuilt a mention must wait."""
    if db.rows(SQL["any_missing"], hot=True)[0][0]:
        raise Unavailable("The members' table lacks rows, so mentions wait. `modledger replay user` rebuilds it.")


def members_named(names: list[str], *, registered_by: datetime) -> list[str]:
    """The ids of the members named, once each, in order. Case matters only between members who share a name."""
    readings = [_readings(name) for name in names]
    asked = list({reading for each in readings for reading in each})
    ids = {row[0]: row[1] for row in db.rows(SQL["members"], [asked, registered_by])} if asked else {}
    meant = (next(filter(None, map(ids.get, each)), None) for each in readings)
    return list(dict.fromkeys(filter(None, meant)))


def _readings(written: str) -> list[str]:
    """The names that it may stand for, the longest first. Phones curl apostrophes, and `_` may end an emphasis."""
    ends = [end.start() for end in _UNSPACED_END.finditer(written) if end.start() <= LONGEST_UNSPACED_NAME]
    whole = [written, written.replace("\u2019", "'"), written.replace("'", "\u2019"), written.rstrip("_")]
    shorter = [_ENDING.sub("", written), *(written[:end] for end in reversed(ends))]
    return list(dict.fromkeys(filter(None, [*whole, *shorter])))
