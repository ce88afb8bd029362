"""The admin's preview and import, as jobs."""

import re
from itertools import islice
from typing import IO, Any

from celery import shared_task
from django.db import transaction

from ledger import broker
from ledger.errors import Invalid, LedgerError
from ledger.jobs import kinds, runner
from ledger.jobs.models import Job
from ledger.runtime import file_storage
from moderation.external import importer, rows, uploads
from moderation.external.decisions import ExternalDecision
from moderation.permissions import RECORD_EXTERNAL

PREVIEW, IMPORT = "preview_decisions", "import_decisions"
BAD_ROWS_SHOWN = 200
ROWS_SHOWN = 10


def remove_upload(job: Job) -> None:
    transaction.on_commit(lambda: file_storage.remove(job.params["upload"]), robust=True)


@kinds.job(PREVIEW, title="Preview past decisions", permission=RECORD_EXTERNAL, on_failure=remove_upload)
def preview(job: Job) -> bool:
    with uploads.opened(job.params["upload"]) as file:
        if not _run(job, file, check=True).changes:
            remove_upload(job)
        first = islice(rows.read(file, rows.Options(**job.params["options"])), ROWS_SHOWN)
        job.result["rows"] = [_shown(line, one) for line, one in first if isinstance(one, ExternalDecision)]
    return True


@kinds.job(IMPORT, title="Import past decisions", permission=RECORD_EXTERNAL, on_failure=remove_upload)
def import_upload(job: Job) -> bool:
    with uploads.opened(job.params["upload"]) as file:
        job.total = job.params["rows"]
        _run(job, file, check=False)
    remove_upload(job)
    return True


@broker.every(seconds=600)
@shared_task(name="moderation.remove_old_decision_uploads")
def remove_old_uploads() -> None:
    running = Job.objects.filter(kind__in=(PREVIEW, IMPORT), status__in=Job.OPEN)
    file_storage.remove_abandoned(uploads.FOLDER, uploads.KEPT_FOR, {job.params["upload"] for job in running})


def _run(job: Job, file: IO[bytes], *, check: bool) -> importer.Tally:
    keep_lease = runner.keeping_lease(job)
    bad_rows: list[tuple[int, str]] = []

    def on_bad_row(line: int, error: LedgerError) -> None:
        if len(bad_rows) < BAD_ROWS_SHOWN:
            bad_rows.append((line, _for_the_form(error)))

    def progress(tally: importer.Tally) -> None:
        job.done = tally.rows
        keep_lease()

    options = rows.Options(**job.params["options"])
    try:
        tally = importer.run(file, options, check=check, on_bad_row=on_bad_row, progress=progress)
    except Invalid as error:
        raise Invalid(_for_the_form(error)) from None
    counts = {"new": tally.new, "repeated": tally.repeated, "bad": tally.bad, "changes": tally.changes}
    job.result = counts | {
        "summary": tally.sentences(imported=not check),
        "warning": tally.warning,
        "bad_rows": bad_rows,
    }
    return tally


def _for_the_form(error: LedgerError) -> str:
    """Each of the command's options is a field of the same name."""
    return re.sub(r"--([a-z-]+)", lambda option: f"“{option[1].replace('-', ' ').capitalize()}”", str(error))


def _shown(line: int, one: ExternalDecision) -> dict[str, Any]:
    """How a row was read, without its text."""
    shown = {name: getattr(one, name) for name in ("external_id", "action", "target_type", "target_id", "user_id")}
    moments = {name: getattr(one, name) for name in ("decided_at", "ends_at")}
    return shown | {name: at and f"{at.day} {at:%b %Y, %H:%M}" for name, at in moments.items()} | {"line": line}
