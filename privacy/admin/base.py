"""What the privacy pages share."""

from typing import Any

from django.contrib import admin
from django.utils.html import format_html

from ledger.admin.lists import AggregateAdmin
from privacy.scope.resources import labels

TONES = {
    **dict.fromkeys(("pending", "approved", "active", "draft"), "warning"),
    **dict.fromkeys(("held", "failed", "overdue"), "bad"),
    "completed": "good",
}


def badge(status: str, tone: str | None = None) -> str:
    return format_html('<span class="ml-badge {}">{}</span>', tone or TONES.get(status, ""), status.capitalize())


class ResourceAdmin(AggregateAdmin):
    search_fields = ("resource_id__exact", "id__exact")
    search_help_text = "The id of a member, thread, post or attachment"

    @admin.display(description="Subject")
    def subject(self, row: Any) -> str:
        return f"{labels()[row.resource_type]} {row.resource_id}"
