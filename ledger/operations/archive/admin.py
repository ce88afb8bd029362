from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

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
    return ask_and_run(request, START, back=reverse("admin:archive"))
