"""A member's whole record: every decision, appeal and case, each with its way to undo."""

from typing import Any

from django.contrib.admin.utils import unquote
from django.http import HttpRequest, HttpResponse

from ledger.admin import pages
from ledger.admin.links import entity_url
from ledger.admin.names import names_of
from ledger.aggregates import abridged
from ledger.errors import Invalid
from ledger.formats.ids import checked_member_id
from ledger.identity import merges
from moderation import acts
from moderation.admin import evidence
from moderation.models import Action, Appeal, Case, Suspension
from moderation.permissions import READ_CASES
from moderation.queries import statements

ROWS = 50
TABS = ("decisions", "appeals", "cases")


@pages.page("moderation/record/<str:user_id>/", name="moderation_record", permission=READ_CASES)
def record_page(request: HttpRequest, user_id: str) -> HttpResponse:
    member_id, tab, before = (
        checked_member_id(unquote(user_id), "user_id"),
        request.GET.get("tab", TABS[0]),
        request.GET.get("before"),
    )
    if tab not in TABS:
        raise Invalid(f"Must be one of: {', '.join(TABS)}.", field="tab")
    rows: list[Any]
    if tab == "decisions":
        rows = statements.latest(member_id, limit=ROWS + 1, before=before)
    else:
        accounts = merges.accounts(member_id)
        theirs: Any = (
            abridged(Appeal.objects.filter(appellant_id__in=accounts))
            if tab == "appeals"
            else Case.objects.filter(user_id__in=accounts)
        )
        rows = list((theirs.filter(id__lt=before) if before else theirs).order_by("-id")[: ROWS + 1])
    shown = rows[:ROWS]
    return pages.render(
        request,
        "moderation/record.html",
        f"The record of {names_of([member_id], request.user)[member_id]}",
        record=evidence.record_of(member_id) | {"decisions": []},
        tabs=TABS,
        tab=tab,
        rows=[(*row, _undoing(request, row[0], row[2])) for row in evidence.with_statuses(shown)]
        if tab == "decisions"
        else shown,
        older=shown[-1].id if rows[ROWS:] else None,
    )


def _undoing(request: HttpRequest, decision: Action | Suspension, status: str) -> tuple[str, str] | None:
    act = acts.REVERSE if isinstance(decision, Action) else acts.REVOKE
    if status != "active" or not request.user.has_perm(act.permission):
        return None
    return act.label, entity_url(decision.aggregate_type, decision.id, "command", act.name)
