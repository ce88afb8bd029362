from typing import Any

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.html import format_html

from ledger import entities
from ledger.admin import pages
from ledger.admin.commands import Command, commands_of
from ledger.admin.navigation import Entry
from ledger.erasure import scrub_history
from ledger.proofs import commitments
from ledger.runtime import heartbeats
from privacy import acts, permissions
from privacy.admin.base import ResourceAdmin, badge, named
from privacy.api import downloads
from privacy.deletions import certificates, counts, deadlines, previews
from privacy.models import Deletion
from privacy.services import deletions
from privacy.services.recording import open_jobs


def _approve(request: HttpRequest, deletion: Deletion, reason: str | None = None) -> Deletion:
    return deletions.approve(
        request_id=deletion.id, reason=reason, confirmed_holds=request.POST.getlist("confirmed_holds")
    )


def _warnings(request: HttpRequest, deletion: Deletion) -> list[Any]:
    """What would go, the scheduled holds with their boxes to tick, and the disputes that would lose their evidence."""
    return [
        *pages.panels_for("deletion approval", request, deletion.id),
        *pages.panels_for("deletion preview", request, *deletion.resource),
    ]


def _preview(request: HttpRequest, deletion: Deletion) -> previews.Preview:
    preview = previews.preview(deletion)
    named(request, [*preview.holds, *preview.scheduled_holds])
    return preview


class Deadline(admin.SimpleListFilter):
    title = parameter_name = "deadline"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("open", "Still running"), ("overdue", "Overdue")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() == "overdue":
            queryset = queryset.filter(due_at__lt=timezone.now())
        return queryset.filter(ended_at=None) if self.value() else queryset


@admin.register(Deletion)
class DeletionAdmin(ResourceAdmin):
    sidebar = Entry(
        "Privacy",
        "Deletions",
        "ink_eraser",
        10,
        lambda request: Deletion.objects.filter(status=Deletion.Status.PENDING)[:999].count(),
    )
    list_display = ("subject", "standing", "received_at", "deadline")
    # PostgreSQL puts nulls first here: the open requests, with the soonest due at the top.
    ordering = ("-ended_at", "due_at", "id")  # type: ignore[assignment]
    list_filter = ("status", Deadline, "resource_type")
    list_commands = commands_of(acts.REQUEST_DELETION)
    commands = (Command.of(acts.APPROVE, run=_approve, panels=_warnings), *commands_of(acts.REJECT, acts.EXTEND))

    @admin.display(description="Due", ordering="due_at")
    def deadline(self, deletion: Deletion) -> str:
        if not deletion.is_open:
            return "Ended"
        return format_html(
            "{} {}", date_format(timezone.localtime(deletion.due_at)), badge("overdue") if deletion.overdue else ""
        )


@pages.panel(Deletion.aggregate_type, "privacy/deletion.html", permission=permissions.VIEW_DELETIONS, order=10)
def summary(request: HttpRequest, request_id: str) -> dict[str, Any]:
    (deletion,) = named(request, [entities.get(Deletion, request_id)])
    running = deletion.status == Deletion.Status.APPROVED
    context = {
        "deletion": deletion,
        "status": badge(deletion.status),
        "reasons": deletions.reasons_for(request.user, [deletion]).get(request_id),
        "needs_colleague": deletion.status == Deletion.Status.PENDING and deletions.is_own_request(deletion),
        "extended_late": deadlines.was_extended_late(deletion),
        "worker_trouble": running and heartbeats.trouble("worker"),
    }
    if not request.user.has_perm(permissions.VIEW_HOLDS) or not deletion.is_open:
        return context
    if running:
        return context | {"job": open_jobs(request_id).first()}
    others = pages.panels_for("deletion preview", request, *deletion.resource)
    return context | {"preview": _preview(request, deletion), "others": others}


@pages.panel("deletion approval", "privacy/approval.html", permission=permissions.VIEW_HOLDS)
def what_approval_erases(request: HttpRequest, request_id: str) -> dict[str, Any]:
    deletion = entities.get(Deletion, request_id)
    return {"deletion": deletion, "preview": _preview(request, deletion)}


@pages.panel(pages.DASHBOARD_FIGURES, "privacy/figure.html", permission=permissions.VIEW_DELETIONS, order=40)
def open_and_overdue(request: HttpRequest) -> dict[str, Any]:
    return {"open": deadlines.open_requests().count(), "overdue": deadlines.overdue_count()}


@pages.panel(pages.DASHBOARD, "privacy/due.html", permission=permissions.VIEW_DELETIONS, order=40)
def due_soonest(request: HttpRequest) -> dict[str, Any] | None:
    rows = [(deletion, badge(deletion.status)) for deletion in named(request, deadlines.open_requests()[:8])]
    return {"rows": rows} if rows else None


@pages.page("privacy/certificates/<str:request_id>/", name="erasure_certificate", permission=permissions.VIEW_DELETIONS)
def certificate(request: HttpRequest, request_id: str) -> HttpResponse:
    request_id = unquote(request_id)
    if "download" in request.GET:
        return downloads.certificate_response(request_id)
    if "proof" in request.GET:
        return commitments.download(certificates.provable(request_id))
    document = certificates.certificate(request_id)
    return pages.render(
        request,
        "privacy/certificate.html",
        "Certificate of erasure",
        certificate=document,
        deletion=entities.get(Deletion, request_id),
        places=[(label, place, document["cleared"].get(place)) for place, label in scrub_history.LABELS.items()],
        rows=sorted((counts.label_of(name), count) for name, count in document["erased"].items()),
    )
