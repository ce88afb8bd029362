"""The kinds of item that the platform has sent."""

from django.utils.text import capfirst

from ledger import db
from moderation.content.models import noun_for

SQL = db.queries(__file__, "kinds")
MOST = 100


def in_use() -> dict[str, str]:
    """Each with its label."""
    return {kind: capfirst(noun_for(kind)) for (kind,) in db.rows(SQL["distinct"], [MOST])}
