from contextlib import suppress
from typing import Any

import msgspec
from django import forms
from django.http import FileResponse, HttpRequest, HttpResponse, StreamingHttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.http import content_disposition_header
from unfold.widgets import UnfoldAdminFileFieldWidget

from ledger.admin import pages
from ledger.admin.commands import Command, ask_and_run, named
from ledger.admin.navigation import Entry
from ledger.errors import Invalid, NotFound
from ledger.formats.ids import as_uuid, new_id
from ledger.formats.limits import ID_CHARACTERS
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.keys import keyring
from ledger.operations.bundles import exporter, importer, lines, tasks
from ledger.operations.bundles.bundle_verifier import parsed_keys
from ledger.runtime import file_storage

MEDIA_TYPE = "application/octet-stream"


class Scope(forms.Form):
    aggregates = forms.CharField(
        label="Entities",
        required=False,
        widget=forms.Textarea(attrs={"placeholder": "post p1\nthread t7"}),
        help_text="One a line: the type, a space and the id. Leave it empty for the whole ledger.",
    )

    def clean_aggregates(self) -> list[tuple[str, ...]]:
        entries = self.cleaned_data["aggregates"].splitlines()
        names = [tuple(entry.strip().split(maxsplit=1)) for entry in entries if entry.strip()]
        if any(len(name) != 2 for name in names):
            raise forms.ValidationError("Each line needs a type and an id.")
        return names


class Upload(forms.Form):
    file = forms.FileField(label="Bundle", widget=UnfoldAdminFileFieldWidget)
    source = forms.CharField(
        max_length=ID_CHARACTERS, help_text="Your name for the other ledger. Use the same one each time."
    )
    key = forms.CharField(
        label="Its verifier key",
        help_text="As it was when the bundle was exported. Get it from the other ledger, not from the bundle.",
    )


def _export(request: HttpRequest, **scope: Any) -> Job:
    return jobs.start(tasks.EXPORT, header=msgspec.to_builtins(exporter.begin(**scope)))


def _export_readable(request: HttpRequest, **scope: Any) -> StreamingHttpResponse:
    """Stream a readable bundle to the browser. It is never stored, as its keys would outlive an erasure."""
    disposition = content_disposition_header(True, f"modledger-{timezone.now():%Y-%m-%d}-readable.bundle") or ""
    pieces = exporter.bundle(exporter.begin(readable=True, **scope))
    return StreamingHttpResponse(pieces, content_type=MEDIA_TYPE, headers={"Content-Disposition": disposition})


def _import(request: HttpRequest, *, file: Any, source: str, key: str) -> Job:
    try:
        keys = " ".join(map(str, parsed_keys(key)))
    except Invalid as error:
        raise Invalid(error.message, field="key") from None
    if lines.OPENING not in file.read(2 * len(lines.OPENING)):
        raise Invalid("This is not a bundle.", field="file")
    upload = file_storage.save(f"{tasks.FOLDER}/{new_id()}.upload", file)
    return jobs.start(tasks.IMPORT, upload=upload, source=source, key=keys)


COMMANDS = (
    Command(
        "export",
        "Export for an auditor",
        exporter.EXPORT,
        _export,
        form=Scope,
        explanation="Events with a checkpoint and proofs, which anyone can verify with the public key. "
        "Personal fields stay encrypted, but ids do not: it shows who reported whom, and who decided what.",
        done="The export has started.",
    ),
    Command(
        "export-readable",
        "Export to move data",
        exporter.EXPORT_READABLE,
        _export_readable,
        form=Scope,
        explanation="Also holds the files, and the keys to all personal data that is not erased, private messages too. "
        "A later erasure cannot reach it, so delete it after use.",
        dangerous=True,
    ),
    Command(
        "import",
        "Import from another ledger",
        importer.IMPORT,
        _import,
        form=Upload,
        explanation="Verifies a bundle, and then applies its events, decisions and erasures here. It cannot be undone.",
        done="The import has started.",
    ),
)


@pages.page("bundles/", name="bundles", permission=exporter.EXPORT, sidebar=Entry("Ledger", "Bundles", "deployed_code"))
def overview(request: HttpRequest) -> HttpResponse:
    kinds = [tasks.EXPORT, *([tasks.IMPORT] if request.user.has_perm(importer.IMPORT) else [])]
    return pages.render(
        request,
        "bundles/overview.html",
        "Bundles",
        commands=[command for command in COMMANDS if request.user.has_perm(command.permission)],
        jobs=Job.objects.filter(kind__in=kinds).order_by("-id")[:20],
        verifier_keys=keyring.verifiers(),
    )


@pages.page("bundles/do/<slug:name>/", name="bundle_command", permission=exporter.EXPORT)
def run_command(request: HttpRequest, name: str) -> HttpResponse:
    return ask_and_run(request, named(COMMANDS, name), back=reverse("admin:bundles"))


@pages.page("bundles/<str:job_id>/download/", name="bundle_download", permission=exporter.EXPORT)
def download(request: HttpRequest, job_id: str) -> Any:
    exports = Job.objects.filter(kind=tasks.EXPORT, status=Job.Status.COMPLETED)
    if (spelled := as_uuid(job_id)) and (job := exports.filter(id=spelled).first()):
        with suppress(file_storage.Missing):
            name = f"modledger-{job.created_at:%Y-%m-%d}.bundle"
            return FileResponse(file_storage.read(tasks.file_of(job)), as_attachment=True, filename=name)
    raise NotFound("There is no such bundle. One is kept for a day.")
