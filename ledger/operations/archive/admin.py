from datetime import UTC, datetime, time
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone

from ledger import access
from ledger.admin import pages
from ledger.admin.commands import Command, ask_and_run
from ledger.admin.navigation import Entry
from ledger.jobs.models import Job
from ledger.log import tree
from ledger.operations.archive import api, services
from ledger.operations.archive.events import ARCHIVE
from ledger.operations.archive.models import Segment

ROWS = 50


class Cursor(forms.Form):
    before = forms.IntegerField()


class Cutoff(forms.Form):
    before = forms.DateField(
        label="Recorded before", help_text="Midnight UTC.", widget=forms.DateInput({"type": "date"})
    )


START = Command.of(api.START)


@pages.page(
    "archive/",
    name="archive",
    permission=access.READ_OPERATIONS,
    sidebar=Entry("Operations", "Archive", "inventory_2", 60),
)
def overview(request: HttpRequest) -> HttpResponse:
    cursor, segments = Cursor(request.GET), Segment.objects.reverse()
    if cursor.is_valid():
        segments = segments.filter(first_position__lt=cursor.cleaned_data["before"])
    archived = services.archived_events()
    return pages.render(
        request,
        "archive/overview.html",
        "Archive",
        segments=list(segments[:ROWS]),
        latest=Segment.objects.last(),
        archived=archived,
        remaining=tree.size() - archived,
        jobs=Job.objects.filter(kind="archive", status__in=Job.OPEN).order_by("id")[:5],
        buttons=[(START, reverse("admin:archive_start"))] if request.user.has_perm(ARCHIVE) else [],
    )


@pages.page("archive/start/", name="archive_start", permission=ARCHIVE)
def start(request: HttpRequest) -> HttpResponse:
    """Asks for a date, shows what would move, and only then offers to move it."""
    back = reverse("admin:archive")
    if request.method == "POST":
        return ask_and_run(request, START, back=back)
    form = Cutoff(request.GET or None)
    shown: dict[str, Any] = {}
    if form.is_valid():
        before = datetime.combine(form.cleaned_data["before"], time.min, UTC)
        shown = {"before": before, "preview": services.preview(before), "is_ahead": before > timezone.now()}
    return pages.render(request, "archive/start.html", START.label, command=START, form=form, back=back, **shown)
