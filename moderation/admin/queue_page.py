"""The queue: one row for each case, the most pressing first."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone

from ledger.admin import pages
from ledger.admin.names import members_named, names_of, who_was_found
from ledger.admin.navigation import Entry
from ledger.errors import Invalid
from ledger.formats import limits
from ledger.identity import merges
from moderation.admin.base import live_count
from moderation.content import kinds
from moderation.models import Case, Report
from moderation.permissions import READ_CASES, WORK_CASES
from moderation.queries import queue, standing, targets
from moderation.services import claims

ROWS = 50
KIND = "kind:"
EXCERPT_CHARACTERS = 600
TABS = {"open": "All open", "waiting": "Unclaimed", "mine": "Mine", "escalated": "Escalated", "decided": "Decided"}


class Filters(forms.Form):
    tab = forms.ChoiceField(choices=TABS, required=False)
    # An aggregate type, or an item's kind after `KIND`.
    type = forms.CharField(required=False, max_length=limits.ID_CHARACTERS)
    category = forms.CharField(required=False, max_length=limits.ID_CHARACTERS)
    reason = forms.CharField(required=False, max_length=100)
    member = forms.CharField(required=False, max_length=limits.ID_CHARACTERS)
    after = forms.CharField(required=False, max_length=limits.ID_CHARACTERS)

    def clean_type(self) -> str:
        chosen = self.cleaned_data["type"]
        if chosen and chosen not in targets.PLURALS and not chosen.startswith(KIND):
            raise forms.ValidationError(f"Must be one of: {', '.join(targets.PLURALS)}, or {KIND} and a kind of item.")
        return chosen


@pages.page(
    "moderation/queue/",
    name="moderation_queue",
    permission=READ_CASES,
    sidebar=Entry("Moderation", "Queue", "inbox", 10, live_count("queue", queue.undecided)),
)
def queue_page(request: Any) -> HttpResponse:
    form = Filters(request.GET)
    if not form.is_valid():
        name, problems = next(iter(form.errors.items()))
        raise Invalid(str(problems[0]), field=name)
    asked = form.cleaned_data
    tab = asked["tab"] or "open"
    named = members_named(asked["member"], request.user)
    members = merges.all_accounts([asked["member"], *named])
    by_tab = {name: _filtered(found, asked, members) for name, found in _tabs(request.user.id).items()}
    last = get_object_or_404(Case, id=asked["after"]) if asked["after"] else None
    page = list((queue.decided_before if tab == "decided" else queue.following)(by_tab[tab], last)[: ROWS + 1])
    return pages.render(
        request,
        "moderation/queue.html",
        "Queue",
        form=form,
        above=pages.panels_for("above the queue", request),
        types={"": "Any kind"} | targets.PLURALS | {KIND + kind: label for kind, label in kinds.in_use().items()},
        found=named and who_was_found(named, request.user),
        tab=tab,
        tabs=[(name, TABS[name], None if name == "decided" else queue.count(found)) for name, found in by_tab.items()],
        rows=_rows(page[:ROWS], request.user),
        after=page[ROWS - 1].id if page[ROWS:] else None,
        filtered=any(asked[name] for name in ("type", "category", "reason", "member")),
        may_work=request.user.has_perm(WORK_CASES),
    )


@pages.page("moderation/next-case/", name="moderation_next", permission=WORK_CASES)
def next_case(request: HttpRequest) -> HttpResponse:
    return move_on(request) if request.method == "POST" else redirect("admin:moderation_queue")


def move_on(request: HttpRequest, *, after: str | None = None) -> HttpResponse:
    """To the moderator's own next case, or else to the top unclaimed one. A skip goes on down the queue."""
    if case := claims.take_next(after=after, own_first=not after):
        return redirect("admin:moderation_case", case.id)
    messages.info(request, "No other case is waiting." if after else "No case is waiting.")
    return redirect("admin:moderation_queue")


def _tabs(moderator_id: str) -> dict[str, QuerySet[Case]]:
    return {
        "open": queue.undecided(),
        "waiting": queue.waiting(),
        "mine": queue.undecided().filter(assigned_moderator_user_id=moderator_id),
        "escalated": queue.undecided().filter(escalated=True),
        "decided": queue.decided(),
    }


def _filtered(found: QuerySet[Case], asked: dict[str, str], members: set[str]) -> QuerySet[Case]:
    if asked["type"].startswith(KIND):
        found = found.filter(target_kind=asked["type"].removeprefix(KIND))
    elif asked["type"]:
        found = found.filter(target_type=asked["type"])
    if asked["category"]:
        found = queue.in_category(found, asked["category"])
    if asked["member"]:
        found = found.filter(user_id__in=members)
    if asked["reason"]:
        found = found.filter(Exists(Report.objects.filter(case_id=OuterRef("id"), reason__icontains=asked["reason"])))
    return found


def _rows(page: list[Case], reader: Any) -> list[dict[str, Any]]:
    # An open case shows what was reported, so that an edit cannot make it look harmless.
    versions = {case.target: None if case.resolved_at else case.target_version for case in page}
    excerpts = targets.excerpts(versions, length=EXCERPT_CHARACTERS)
    reasons = queue.reasons_of([case.id for case in page])
    sanctions = standing.counts({case.user_id for case in page if case.user_id})
    people = (person for case in page for person in (case.user_id, case.assigned_moderator_user_id, case.decided_by))
    names, now = names_of(people, reader), timezone.now()
    return [
        {
            "case": case,
            "priority": case.priority_at(now),
            "excerpt": excerpts.get(case.target, targets.Excerpt(case.target_id)),
            "reasons": reasons[case.id],
            "author": names.get(case.user_id or ""),
            "sanctions": sanctions[case.user_id],
            "moderator": names.get(case.decided_by or case.assigned_moderator_user_id or ""),
        }
        for case in page
    ]
