from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from ledger import entities, reading
from ledger.admin import pages
from ledger.admin.commands import Command, commands_of
from ledger.admin.navigation import Entry
from ledger.jobs.models import Job
from ledger.runtime import heartbeats
from privacy import acts, events, permissions
from privacy.admin.base import ResourceAdmin, badge, named
from privacy.api import downloads
from privacy.models import Export
from privacy.services import exports


@admin.register(Export)
class ExportAdmin(ResourceAdmin):
    sidebar = Entry("Privacy", "Exports", "folder_zip", 30)
    list_display = ("subject", "standing", "created_at", "expires_at", "downloads")
    search_help_text = "A member's name or id"
    list_commands = commands_of(acts.REQUEST_EXPORT)
    commands = (
        Command(
            "download",
            "Download",
            permissions.DOWNLOAD_EXPORT,
            lambda request, export: downloads.export_response(export.id, request.user),
            explanation="The download is recorded. Your copy is beyond erasure, so delete it once you have sent it.",
            when=lambda export: export.status_now == Export.Status.COMPLETED,
        ),
    )

    @admin.display(description="Status")
    def standing(self, row: Export) -> str:
        return badge(row.status_now)


@pages.panel(Export.aggregate_type, "privacy/export.html", permission=permissions.VIEW_EXPORTS, order=10)
def summary(request: HttpRequest, request_id: str) -> dict[str, Any]:
    (export,) = named(request, [entities.get(Export, request_id)])
    latest = Job.objects.filter(kind=exports.EXPORT_JOB).order_by("-id")[:100]
    return {
        "export": export,
        "status": badge(export.status_now),
        "withdrawn": any(
            isinstance(event.data, events.ExportExpired) and event.data.cause == "erasure"
            for event in reading.history(Export.aggregate_type, request_id)
        ),
        "job": next((job for job in latest if job.params["request_id"] == request_id), None),
        "worker_trouble": export.status == Export.Status.PENDING and heartbeats.trouble("worker"),
    }
