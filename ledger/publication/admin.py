from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from ledger.admin import pages
from ledger.admin.commands import Command, ask_and_run
from ledger.admin.navigation import Entry
from ledger.publication.api import PUBLISH
from ledger.publication.models import Publication

SIDEBAR = Entry("Access", "What is public", "public", 70)


@pages.page("publication/", name="publication", permission=PUBLISH.permission, sidebar=SIDEBAR)
def choose(request: HttpRequest) -> HttpResponse:
    command = Command.of(PUBLISH, initial=lambda: Publication.current().state())
    return ask_and_run(request, command, back=reverse("admin:index"))
