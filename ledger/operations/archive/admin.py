from datetime import UTC, date, datetime, time

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from ledger import access
from ledger.admin import navigation, pages
from ledger.admin.commands import Command, ask_and_run
from ledger.jobs.models import Job
from ledger.log import tree
from ledger.operations.archive import services
from ledger.operations.archive.events import ARCHIVE
from ledger.operations.archive.models import Segment

ROWS = 50

navigation.link(
    "Operations", "Archive", icon="inventory_2", url_name="admin:archive", permission=access.READ_OPERATIONS, order=60
)


class Before(forms.Form):
    before = forms.DateField(
        label="Recorded before", help_text="Midnight UTC.", widget=forms.DateInput(attrs={"type": "date"})
    )


class Cursor(forms.Form):
    before = forms.IntegerField()


def _start(request: HttpRequest, before: date) -> Job:
    return services.start(before=datetime.combine(before, time.min, UTC))


START = Command(
    "archive",
    "Archive old events",
    ARCHIVE,
    _start,
    form=Before,
    explanation="Moves sealed events from PostgreSQL to Parquet files, for good. They stay readable, provable and "
    "erasable. Each file is read back and checked before its rows are deleted.",
    done="Archiving has started.",
)


@pages.page("archive/", name="archive", permission=access.READ_OPERATIONS)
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
    return ask_and_run(request, START, back=reverse("admin:archive"))
