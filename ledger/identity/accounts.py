"""Finding staff accounts by name, and ending their sessions."""

import unicodedata
from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session

from ledger import entities
from ledger.errors import NotFound
from ledger.identity import events
from ledger.identity.models import Staff, StaffSecret


def folded(username: str) -> str:
    """Names that are equal in this form are the same name."""
    return unicodedata.normalize("NFKC", username).strip().casefold()


def everyone() -> list[Any]:
    """All staff accounts. It asks the ledger, so names stay unique and logins work while the state table is empty."""
    ids = StaffSecret.objects.values_list("staff_id", flat=True).union(Staff.objects.values_list("id", flat=True))
    return list(entities.find_all((events.STAFF, staff_id) for staff_id in ids).values())


def find(username: str) -> Staff | None:
    wanted = folded(username)
    return next((staff for staff in everyone() if staff.username and folded(staff.username) == wanted), None)


def get(username: str) -> Staff:
    if staff := find(username):
        return staff
    raise NotFound("No staff account has this name.")


def end_sessions(staff_id: str, *, keep: str | None = None) -> None:
    # Only a right password makes a session, so the table is as small as the team.
    theirs = [session.pk for session in Session.objects.all() if session.get_decoded().get(SESSION_KEY) == staff_id]
    Session.objects.filter(pk__in=set(theirs) - {keep}).delete()
