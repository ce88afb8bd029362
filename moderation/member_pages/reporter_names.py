"""Warning a moderator whose reason names a reporter, since the member reads it."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from django.db.models import TextField, Value

from ledger import entities
from ledger.identity import merges
from ledger.identity.events import USER
from ledger.identity.models import Member
from moderation.member_pages.models import Notice
from moderation.models import Appeal, Case, Report
from moderation.queries import queue
from moderation.queries.targets import Target
from moderation.services import appeals

SHORTEST_NAME = 2
# A shorter part of a name, or a shorter number, is too often an ordinary word.
SHORTEST_PART = 4


def warning(reason: str | None, case_ids: Collection[str | None], reader_id: str | None = None) -> str | None:
    """The reason may name the member who reads it: by default, the one whom the cases are about."""
    text = (reason or "").casefold()
    named = [
        (reporter_id, name)
        for reporter_id, name in (_names(case_ids) if text else ())
        if name.casefold() in text and re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", text)
    ]
    if not named:
        return None
    readers = [reader_id] if reader_id else Case.objects.filter(id__in=case_ids).values_list("user_id", flat=True)
    own = merges.all_accounts(readers)
    name = max((name for reporter_id, name in named if reporter_id not in own), key=len, default=None)
    return name and f"The reason may name a reporter: “{name}”. The member reads it."


def on_target(target: Target, *, reason: str | None = None, **fields: Any) -> str | None:
    """For an act outside a case's page. One on a member may follow from any open case about them."""
    cases = Case.objects.filter(user_id=target.id, resolved_at=None) if target.type == USER else ()
    return warning(reason, [one.id for one in (*cases, *queue.open_on([target.name]).values())], target.user_id)


def on_named_target(*, target_type: str = USER, target_id: str = "", user_id: str = "", **fields: Any) -> str | None:
    name = (target_type, target_id or user_id)
    return on_target(Target(*name, entities.find_all([name]).get(name)), **fields)


def on_appeal(appeal: Appeal, *, reason: str | None = None, **fields: Any) -> str | None:
    return warning(reason, [appeals.contested(appeal.decision_id).case_id], appeal.appellant_id)


def _names(case_ids: Collection[str | None]) -> Iterator[tuple[str, str]]:
    """Each reporter's id with each of their names, in one query."""
    reports, blank = Report.objects.filter(case_id__in=case_ids), Value("", TextField())
    reporters = reports.values("reporter_id")
    rows = reports.values_list("reporter_id", blank, blank, blank).union(
        Member.objects.filter(id__in=reporters).values_list("id", "username", "email", "display_name"),
        Notice.objects.filter(notifier_id__in=reporters).values_list("notifier_id", blank, "email", "name"),
    )
    for row in rows:
        for name in (each.strip().removeprefix("@") for each in row if each):
            if len(name) >= (SHORTEST_PART if name.isdigit() else SHORTEST_NAME):
                yield row[0], name
        yield from ((row[0], part) for part in (row[-1] or "").split() if len(part) >= SHORTEST_PART)
