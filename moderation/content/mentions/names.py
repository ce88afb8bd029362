"""Finding the members that a text mentions."""

import re
from datetime import datetime

from ledger import db
from ledger.errors import Unavailable

SQL = db.queries(__file__, "names")
LONGEST_NAME = 150
# Not after a letter or a slash, as in an e-mail address or a URL.
_MENTION = re.compile(r"(?<![\w@/])@(\w++(?:[.-]\w++)*+)")


def names_in(text: str) -> list[str]:
    """Each `@name`, once, in order."""
    return list(dict.fromkeys(name for name in _MENTION.findall(text) if len(name) <= LONGEST_NAME))


def require_members() -> None:
    """Names are only in the members' table, so while that is being rebuilt a mention must wait."""
    if db.rows(SQL["any_missing"], hot=True)[0][0]:
        raise Unavailable("The members' table lacks rows, so mentions wait. `modledger replay user` rebuilds it.")


def members_in(text: str, *, registered_by: datetime) -> list[str]:
    """The ids of the members named, once each, in order. Case matters only between members who share a name."""
    names = names_in(text)
    found = db.rows(SQL["members"], [names, registered_by]) if names else []
    return list(dict.fromkeys(member_id for (member_id,) in found))
