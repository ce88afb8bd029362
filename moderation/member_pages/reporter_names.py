"""Warning a moderator whose reason names a reporter, since the member reads it."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ledger import entities
from ledger.identity import merges
from ledger.identity.events import USER
from moderation.member_pages.models import Notice
from moderation.models import Appeal, Case, Report
from moderation.queries import queue
from moderation.queries.targets import Target
from moderation.services import appeals

SHORTEST_NAME = 2
# A shorter part of a name, or a shorter number, is too often an ordinary word.
SHORTEST_PART = 4


def warning(reason: str | None, case_ids: Iterable[str | None], reader_id: str | None) -> str | None:
    """`reader_id` is the member who will read the reason. It may name them."""
    if not reason:
        return None
    reports = entities.where(Report.in_case, filter(None, case_ids))
    reporters = merges.all_accounts(one.reporter_id for one in reports) - merges.all_accounts([reader_id])
    text = reason.casefold()
    for name in sorted(_names(reporters), key=len, reverse=True):
        if name.casefold() in text and re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", text):
            return f"The reason may name a reporter: “{name}”. The member reads it."
    return None


def on_target(target: Target, *, reason: str | None = None, **fields: Any) -> str | None:
    """For an act outside a case's page. One on a member may follow from any open case about them."""
    cases = Case.objects.filter(user_id=target.id, resolved_at=None) if target.type == USER else ()
    return warning(reason, [one.id for one in (*cases, *queue.open_on([target.name]).values())], target.user_id)


def on_named_target(*, target_type: str = USER, target_id: str = "", user_id: str = "", **fields: Any) -> str | None:
    name = (target_type, target_id or user_id)
    return on_target(Target(*name, entities.find_all([name]).get(name)), **fields)


def on_appeal(appeal: Appeal, *, reason: str | None = None, **fields: Any) -> str | None:
    return warning(reason, [appeals.contested(appeal.decision_id).case_id], appeal.appellant_id)


def _names(member_ids: set[str]) -> Iterator[str]:
    people = [
        *entities.find_all((USER, each) for each in member_ids).values(),
        *entities.where(Notice.of_notifier, member_ids),
    ]
    full_names = [getattr(one, field, None) or "" for one in people for field in ("display_name", "name")]
    handles = [getattr(one, field, None) or "" for one in people for field in ("username", "email")]
    for name in (*member_ids, *handles, *full_names):
        if len(name := name.strip().removeprefix("@")) >= (SHORTEST_PART if name.isdigit() else SHORTEST_NAME):
            yield name
    yield from (part for name in full_names for part in name.split() if len(part) >= SHORTEST_PART)
