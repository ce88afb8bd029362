from collections.abc import Collection
from typing import IO, Any, Literal

from django.db import transaction

from ledger import entities
from ledger.errors import InvalidTransition, NotFound
from ledger.formats.ids import checked_member_id, new_id
from ledger.identity import merges
from ledger.jobs import services as jobs
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import file_storage
from privacy import events
from privacy.exports import export_files
from privacy.models import Export
from privacy.scope.resources import Resource
from privacy.services.recording import open_jobs, unattended

EXPORT_JOB = "member_export"


@unit_of_work
def request_export(*, user_id: str) -> Export:
    member, request_id = Resource.named("user", checked_member_id(user_id, "user_id"), field="user_id"), new_id()
    jobs.start(EXPORT_JOB, request_id=request_id)
    return record_steps(WorkflowEvent(request_id, events.ExportRequested(request_id, *member)))


@transaction.atomic
def download(*, request_id: str) -> IO[Any]:
    """Record the download, and give the open ZIP."""
    export = entities.lock(Export, request_id)
    if export.status_now == Export.Status.EXPIRED:
        raise NotFound("The export has expired. Request a new one.")
    if export.status != Export.Status.COMPLETED:
        raise InvalidTransition(f"The export is {export.status}, so there is no file.")
    file = export_files.fetched(export)
    record_steps(WorkflowEvent(request_id, events.ExportDownloaded(*export.names)))
    return file


@transaction.atomic
def carry_on(*, request_id: str) -> None:
    """Remove a file whose time is up, and give a pending export a job if it has none, as after an import."""
    export = entities.lock(Export, request_id)
    if export.status == Export.Status.PENDING and not open_jobs(request_id).exists():
        with unattended(request_id):
            jobs.start(EXPORT_JOB, request_id=request_id)
    elif export.status_now == Export.Status.EXPIRED:
        _expire(export, "time")


def withdraw(*, member_ids: Collection[str]) -> None:
    """Remove these members' exports, which hold text that is being erased. The caller has locked the members."""
    member_ids = merges.all_accounts(member_ids)
    theirs = entities.where(Export.of_member, member_ids)
    for export in entities.lock_all((Export, each.id) for each in theirs if each.status == Export.Status.COMPLETED):
        _expire(export, "erasure")
    for member_id in member_ids:
        export_files.remove_all(member_id)


@transaction.atomic
def fail(*, request_id: str) -> None:
    export = entities.lock(Export, request_id)
    if export.status == Export.Status.PENDING:
        with unattended(request_id):
            record_steps(WorkflowEvent(request_id, events.ExportFailed(*export.names)))
        # The storage may be what failed, and the failure must still be recorded.
        transaction.on_commit(lambda: file_storage.remove(export_files.key_of(export)), robust=True)


def _expire(export: Export, cause: Literal["time", "erasure"]) -> None:
    if export.status == Export.Status.COMPLETED:
        with unattended(export.id):
            record_steps(WorkflowEvent(export.id, events.ExportExpired(*export.names, cause)))
        file_storage.remove(export_files.key_of(export))
