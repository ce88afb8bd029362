"""A bulk action: choose, see what it would do, and confirm."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from ledger.admin import form_keys, pages
from ledger.admin.commands import show_on
from ledger.admin.links import entity_url
from ledger.errors import InvalidTransition, LedgerError, VersionConflict
from moderation.admin import evidence, forms
from moderation.permissions import ACT, WORK_CASES
from moderation.services import bulk

SELECTION = ("action", "target_type", "target_ids", "author_user_id")


@pages.page("moderation/bulk/", name="moderation_bulk", permission=ACT)
def bulk_action(request: HttpRequest) -> HttpResponse:
    form = forms.Bulk(request.POST) if request.method == "POST" else forms.Bulk(initial=request.GET.dict())
    preview = conflict = None
    may_close, closing = request.user.has_perm(WORK_CASES), 0
    if form.is_valid() and "change" not in request.POST:
        given = form.cleaned_data
        try:
            if "confirm" in request.POST and "expected_count" in given:
                try:
                    batch = form_keys.once(
                        request, lambda: bulk.apply(**given, close_cases=may_close), back=request.path
                    )
                except (VersionConflict, InvalidTransition) as error:
                    conflict = error.message
                else:
                    messages.success(request, f"Done: {batch.applied} applied, {len(batch.skipped)} skipped.")
                    return redirect(entity_url(batch.aggregate_type, batch.id))
            preview = bulk.preview(**{name: given[name] for name in SELECTION if name in given})
            closing = len(bulk.cases_answered(given["action"], preview.affected)) if may_close else 0
        except LedgerError as error:
            show_on(form, error)
    kinds = [given["action"], *["close_flag"] * bool(closing)] if preview else []
    cautions = preview and evidence.cautions(request, kinds, [one.id for one in preview.affected])
    shown: dict[str, Any] = {"preview": preview, "conflict": conflict, "closing": closing, "cautions": cautions}
    return pages.render(request, "moderation/bulk.html", "Bulk action", form=form, **shown)
