"""What the privacy pages share."""

from typing import Any

from django import forms
from django.contrib import admin
from django.utils.html import format_html

from ledger.admin.lists import AggregateAdmin
from ledger.formats import limits
from privacy.scope.resources import LABELS

TONES = {
    **dict.fromkeys(("pending", "approved", "active", "draft"), "warning"),
    **dict.fromkeys(("held", "failed", "overdue"), "bad"),
    "completed": "good",
}


def badge(status: str, tone: str | None = None) -> str:
    return format_html('<span class="ml-badge {}">{}</span>', tone or TONES.get(status, ""), status.capitalize())


def reason_field(*, required: bool = True) -> forms.CharField:
    help_text = "Only privacy officers, auditors and owners can read this."
    return forms.CharField(max_length=10_000, widget=forms.Textarea, required=required, help_text=help_text)


def moment_field(label: str, help_text: str) -> forms.DateTimeField:
    widget = forms.DateTimeInput(attrs={"type": "datetime-local"})
    return forms.DateTimeField(label=f"{label} (UTC)", required=False, widget=widget, help_text=help_text)


class ResourceForm(forms.Form):
    resource_type = forms.ChoiceField(label="What", choices=list(LABELS.items()))
    resource_id = forms.CharField(label="Id", max_length=limits.ID_CHARACTERS, strip=False)


class ReasonForm(forms.Form):
    reason = reason_field()


class ResourceAdmin(AggregateAdmin):
    search_fields = ("resource_id__exact", "id__exact")
    search_help_text = "The id of a member, thread, post or attachment"

    @admin.display(description="Subject")
    def subject(self, row: Any) -> str:
        return f"{LABELS[row.resource_type]} {row.resource_id}"
