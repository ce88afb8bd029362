"""The year's figures, and the Transparency Database."""

import json
import re
from dataclasses import replace
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse

from ledger import entities
from ledger.admin import pages
from ledger.admin.commands import Command, ask_and_run, commands_of, named
from ledger.admin.lists import AggregateAdmin
from ledger.admin.names import names_of
from ledger.admin.navigation import Entry
from ledger.delivery.events import VIEW as VIEW_SUBSCRIBERS
from ledger.errors import Invalid
from ledger.runtime import context, heartbeats
from moderation.services.reports import FIRST_YEAR
from moderation.transparency import acts
from moderation.transparency.database import link, statements, status
from moderation.transparency.models import Submission, YearlyReport
from moderation.transparency.permissions import COUNT, READ_DATABASE, SUBMIT, WRITE_REPORT
from moderation.transparency.report import files, overview, services
from moderation.transparency.report.year import Year, checked

REFUSALS_SHOWN = 20


def _preview(request: HttpRequest) -> list[str]:
    shown = statements.preview()
    as_sent = [
        "\n".join(f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in one.items())
        for one in shown["statements"]
    ]
    return [render_to_string("transparency/preview.html", shown | {"as_sent": as_sent})]


def _number(text: str, field: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise Invalid("Must be a whole number.", field=field)
    return int(text)


def _stay(request: HttpRequest, outcome: Any) -> bool:
    """Go back to the page that offered the command."""
    return True


DATABASE_COMMANDS = (Command.of(acts.START, panels=_preview, then=_stay), Command.of(acts.STOP, then=_stay))


@pages.page(
    "transparency-report/",
    name="transparency_report",
    permission=COUNT,
    sidebar=Entry("Moderation", "The year in figures", "bar_chart", 90),
)
def figures(request: HttpRequest) -> HttpResponse:
    this_year = context.now().year
    year = services.so_far(_number(request.GET.get("year", str(this_year)), "year"))
    report = entities.find(YearlyReport, str(year.number))
    may_write = request.user.has_perm(WRITE_REPORT)
    return pages.render(
        request,
        "transparency/figures.html",
        "The year in figures",
        **overview.page(year, names_of(overview.deciders(year), request.user)),
        years=range(this_year, FIRST_YEAR - 1, -1),
        tree_sizes=report.tree_sizes[::-1] if report else [],
        may_write=may_write,
        gaps=overview.gaps(year) if may_write else [],
    )


@pages.page("transparency-report/<str:year>/texts/", name="transparency_texts", permission=WRITE_REPORT)
def write_texts(request: HttpRequest, year: str) -> HttpResponse:
    back = f"{reverse('admin:transparency_report')}?year={checked(_number(year, 'year'))}"
    report = entities.find(YearlyReport, year)
    written = (report and report.texts) or {}
    command = Command.of(
        acts.WRITE, then=_stay, initial=lambda: written | {"year": year}, label=f"Save the texts for {year}"
    )
    return ask_and_run(request, command, back=back)


@pages.page("transparency-report/make/", name="transparency_make", permission=COUNT)
def make_report(request: HttpRequest) -> HttpResponse:
    return ask_and_run(request, Command.of(acts.MAKE), back=reverse("admin:transparency_report"))


@pages.page("transparency-report/<str:year>/<str:tree_size>/", name="transparency_download", permission=COUNT)
def download(request: HttpRequest, year: str, tree_size: str) -> HttpResponse:
    return files.download(Year(_number(year, "year"), _number(tree_size, "tree_size")))


@pages.page(
    "transparency-database/",
    name="transparency_database",
    permission=READ_DATABASE,
    sidebar=Entry("Operations", "EU database", "public", 8),
)
def database(request: HttpRequest) -> HttpResponse:
    now = status.now()
    return pages.render(
        request,
        "transparency/database.html",
        "The EU's Transparency Database",
        now=now,
        accepted=status.accepted(),
        refusals=Submission.objects.filter(status=Submission.Status.REFUSED).order_by("id")[:REFUSALS_SHOWN],
        preview=_preview(request)[0],
        worker_trouble=now.sending and heartbeats.trouble("worker"),
        subscriber=request.user.has_perm(VIEW_SUBSCRIBERS) and status.SUBSCRIBER,
        may_submit=request.user.has_perm(SUBMIT),
    )


@pages.page("transparency-database/do/<slug:name>/", name="transparency_command", permission=SUBMIT)
def database_command(request: HttpRequest, name: str) -> HttpResponse:
    command = named(DATABASE_COMMANDS, name)
    if name == acts.START.name and (setting := link.sending()):
        explanation = "Statements that wait go to this address, with this token. None that was accepted is sent again."
        command = replace(
            command, label="Replace the token", explanation=explanation, initial=lambda: {"url": setting.url}
        )
    return ask_and_run(request, command, back=reverse("admin:transparency_database"))


@pages.panel(pages.DASHBOARD_FIGURES, "transparency/alarm.html", permission=READ_DATABASE)
def alarm(request: HttpRequest) -> dict[str, Any] | None:
    now = status.now()
    return {"now": now} if now.refused or now.trouble or now.dead_letters else None


@admin.register(Submission)
class SubmissionAdmin(AggregateAdmin):
    list_display = ("puid", "status", "cause", "updated_at")
    list_filter = ("status",)
    sortable_by = ()
    commands = commands_of(*acts.FOLLOW_UPS)
