"""The page that imports a file of decisions, and what an external decision's own page says."""

from dataclasses import asdict
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from unfold.widgets import UnfoldAdminFileFieldWidget

from ledger import entities, registry
from ledger.admin import form_keys, pages
from ledger.admin.commands import Command, ask_and_run
from ledger.admin.links import url_of
from ledger.admin.names import names_of
from ledger.errors import NotFound, TooLarge
from ledger.formats.ids import as_uuid
from ledger.formats.limits import MIB
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.runtime import file_storage
from moderation import events
from moderation.external import tasks, uploads
from moderation.external.decisions import FIELDS, REQUIRED, ExternalDecision
from moderation.external.rows import Options
from moderation.models import Action, Suspension
from moderation.permissions import RECORD_EXTERNAL
from moderation.queries import standing

UPLOAD_BYTES = 64 * MIB
DATE_ORDERS = {
    "": "Refuse a date that is ambiguous",
    "day-first": "day-first: 31/01/2019",
    "month-first": "month-first: 01/31/2019",
    "year-first": "year-first: 19/01/31",
}
ENCODINGS = {
    "": "Unicode (UTF-8 or UTF-16)",
    "cp1252": "cp1252: western Europe and the Americas",
    "cp1250": "cp1250: central Europe",
    "cp1251": "cp1251: Cyrillic",
    "cp932": "cp932: Japanese",
    "gb18030": "gb18030: Chinese",
}


def _zones() -> list[tuple[str, str]]:
    return [("", "Refuse a time that names none"), *((name, name) for name in sorted(available_timezones()))]


class Upload(forms.Form):
    file = forms.FileField(
        widget=UnfoldAdminFileFieldWidget,
        help_text=f"CSV or JSON Lines, up to 64 MiB. The columns are {', '.join(REQUIRED)}, "
        f"and any of {', '.join(name for name in FIELDS if name not in REQUIRED)}.",
    )
    date_order = forms.ChoiceField(choices=DATE_ORDERS, required=False)
    time_zone = forms.ChoiceField(choices=_zones, required=False)
    encoding = forms.ChoiceField(choices=ENCODINGS, required=False)
    ignore_other_columns = forms.BooleanField(required=False)


def _preview(request: HttpRequest, *, file: Any, **options: Any) -> Job:
    if file.size > UPLOAD_BYTES:
        raise TooLarge("Holds at most 64 MiB. Split it, or use `modledger import_decisions`.", field="file")
    return jobs.start(tasks.PREVIEW, options=asdict(Options(**options)), upload=uploads.save(file))


PREVIEW = Command(
    "preview",
    "Preview past decisions",
    RECORD_EXTERNAL,
    _preview,
    form=Upload,
    explanation="Bans, warnings and removals that were decided elsewhere go on members' records with their own dates. "
    "Nobody is notified, and nothing is sent to be enforced. You see what the file holds before anything is recorded.",
    done="The file is uploaded. Nothing is recorded until you import it.",
)


@pages.page("past-decisions/", name="past_decisions", permission=RECORD_EXTERNAL)
def upload_page(request: HttpRequest) -> HttpResponse:
    return ask_and_run(request, PREVIEW, back=reverse("admin:moderation_action_changelist"))


@pages.page("past-decisions/<str:job_id>/import/", name="import_past_decisions", permission=RECORD_EXTERNAL)
def start_import(request: HttpRequest, job_id: str) -> HttpResponse:
    previews = Job.objects.filter(kind=tasks.PREVIEW, status=Job.Status.COMPLETED)
    preview = previews.filter(id=spelled).first() if (spelled := as_uuid(job_id)) else None
    if preview is None:
        raise NotFound("There is no such preview.")
    back = str(url_of(preview))

    def start() -> Job:
        if not file_storage.exists(preview.params["upload"]):
            raise uploads.Gone
        return jobs.start(tasks.IMPORT, rows=preview.done, **preview.params)

    return redirect(str(url_of(form_keys.once(request, start, back=back))) if request.method == "POST" else back)


@pages.panel(events.ACTION, "external/decision.html", permission=registry.read_permission(events.ACTION))
@pages.panel(events.SUSPENSION, "external/decision.html", permission=registry.read_permission(events.SUSPENSION))
def decided_elsewhere(request: HttpRequest, decision_id: str) -> dict[str, Any] | None:
    state = entities.find(Action, decision_id) or entities.find(Suspension, decision_id)
    if state is None or not state.external_id:
        return None
    return {
        "decision": ExternalDecision.of(state),
        "member": names_of([state.user_id], request.user).get(state.user_id or ""),
        "now": standing.of([state])[state.id],
        "outcome": state.user_id and standing.outcome(state),
    }
