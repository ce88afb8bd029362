"""The job that builds an export, and publishes it only if nothing in it was erased meanwhile."""

from datetime import timedelta
from tempfile import TemporaryFile
from typing import IO

from django.utils import timezone

from ledger import entities, member_export
from ledger.db import locks
from ledger.jobs.kinds import job
from ledger.jobs.models import Job
from ledger.jobs.runner import keeping_lease, while_keeping_lease
from ledger.recorder import WorkflowEvent, record_steps
from ledger.runtime import context, file_storage
from privacy import events
from privacy.exports import export_files, export_zip
from privacy.models import Export
from privacy.permissions import VIEW_EXPORTS
from privacy.scope import coverage
from privacy.services import exports
from privacy.services.recording import unattended

KEPT_FOR = timedelta(days=7)


def _fail(job: Job) -> None:
    exports.fail(request_id=job.params["request_id"])


@job(exports.EXPORT_JOB, title="Export a member's data", permission=VIEW_EXPORTS, on_failure=_fail)
def build(job: Job) -> bool:
    export = entities.get(Export, job.params["request_id"])
    if export.status != Export.Status.PENDING:
        return True
    if _restore_next_rows(job, export):
        return False
    renew, erased_before = keeping_lease(job), export.resource.erased_keys().count()
    job.done = 0

    def progress(items: int) -> None:
        job.done += items
        renew()

    # It has no name, so a killed worker leaves nothing behind.
    with TemporaryFile() as archive:
        with context.setting(member_export.keep_alive, renew):
            export_zip.write(archive, export, progress)
        locks.shared([locks.member(account.id) for account in export.resource.with_merged()])
        if export.resource.erased_keys().count() != erased_before:
            return False
        if entities.lock(Export, export.id).status != Export.Status.PENDING:
            return True
        byte_size = archive.tell()
        _store(job, archive, export_files.key_of(export))
    with unattended(export.id):
        record_steps(
            WorkflowEvent(export.id, events.ExportCompleted(*export.names, byte_size, timezone.now() + KEPT_FOR))
        )
    return True


def _restore_next_rows(job: Job, export: Export) -> bool:
    """Restore a page of the member's missing state rows, which sections query. False once no page is left."""
    keys = coverage.page(export.resource.keys(), job.cursor.get("after", ""))
    if keys:
        entities.restore_rows(entities.heads_of({bytes(key.stream) for key in keys}))
        job.cursor["after"] = keys[-1].key_id
    return bool(keys)


def _store(job: Job, archive: IO[bytes], key: str) -> None:
    archive.seek(0)
    # An earlier attempt may have been killed half way.
    file_storage.remove(key)
    while_keeping_lease(job, lambda: file_storage.save(key, archive))
