"""Finding the members that a text mentions."""

from datetime import datetime

import regex

from ledger import db
from ledger.errors import Unavailable
from moderation.content.mentions import prose
from moderation.content.scripts import UNSPACED

SQL = db.queries(__file__, "names")
LONGEST_NAME = 150
_NAME = r"[\p{L}\p{N}_][\p{L}\p{N}_\p{M}\u200c\u200d]*+"
_MENTION = regex.compile(
    # Not in a URL.
    r"(?:://|\bwww\.)[!#-&*-;=?-Z_a-z~]*+(*SKIP)(*FAIL)|"
    # Not after a word or a slash, as in an e-mail address, unless that word's script has no spaces.
    rf"@(?<!(?:[[\p{{L}}\p{{N}}_]--{UNSPACED}]\p{{M}}*|[@/])@)"
    # Not with a server after it: that is a member of another community.
    rf"({_NAME}(?:[.-]{_NAME})*+)(?!@\w)",
    regex.VERSION1,
)


def names_in(text: str) -> list[str]:
    """Each `@name` outside code, once, in order."""
    names = _MENTION.findall(prose.of(text)) if _MENTION.search(text) else []
    return list(dict.fromkeys(name for name in names if len(name) <= LONGEST_NAME))


def require_members() -> None:
    """Names are only in the members' table, so while that is being rebuilt a mention must wait."""
    if db.rows(SQL["any_missing"], hot=True)[0][0]:
        raise Unavailable("The members' table lacks rows, so mentions wait. `modledger replay user` rebuilds it.")


def members_named(names: list[str], *, registered_by: datetime) -> list[str]:
    """The ids of the members named, once each, in order. Case matters only between members who share a name."""
    found = db.rows(SQL["members"], [names, registered_by]) if names else []
    return list(dict.fromkeys(member_id for (member_id,) in found))
