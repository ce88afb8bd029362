from contextlib import suppress
from pathlib import Path

from celery import shared_task

from ledger import access, broker, db
from ledger.erasure import recovery
from ledger.errors import Damaged, LedgerError
from ledger.formats.ids import new_id
from ledger.jobs import kinds, runner
from ledger.jobs.models import Job
from ledger.log import relay
from ledger.operations.backup import backups, local_backups, restores
from ledger.operations.backup.events import BACK_UP, BackupStarted
from ledger.recorder import WorkflowEvent, record
from ledger.runtime.file_storage import StorageUnavailable


def _path(job: Job) -> Path:
    """The file named on the command line, or else one in the data folder."""
    return Path(job.params["file"]) if "file" in job.params else local_backups.path_for(job)


def _remove_partial(job: Job) -> None:
    with suppress(OSError):
        backups.partial_path(_path(job), job.id).unlink()


@kinds.job(
    backups.KIND,
    title="Backup",
    permission=access.READ_OPERATIONS,
    cancel_permission=BACK_UP,
    on_failure=_remove_partial,
)
def back_up(job: Job) -> bool:
    if not job.cursor:
        record(WorkflowEvent(new_id(), BackupStarted(str(job.id), job.params.get("with_keys", False))))
        job.cursor = {"recorded": True}
        return False
    # A ledger whose relay has stopped is worth a backup too.
    with db.separate_connection(), suppress(Damaged):
        relay.seal()
    path, renew = _path(job), runner.keeping_lease(job)

    def progress(done: int, total: int) -> None:
        job.done, job.total = done, total
        renew()

    try:
        summary = backups.write(path, backups.partial_path(path, job.id), progress, job_id=str(job.id))
    except OSError as error:
        raise LedgerError(f"The backup to {path} failed: {error.strerror or type(error).__name__}.") from error
    # Nobody would notice a backup that only waits.
    except StorageUnavailable as error:
        raise LedgerError(f"The backup to {path} failed. {error.message}") from error
    job.done, job.result = job.total or 0, summary | {"file": str(path)}
    return True


kinds.job(restores.FINISH, title="Finish a restore", permission=access.READ_OPERATIONS)(restores.finish)


@broker.every(seconds=30)
@shared_task(name="ledger.keep_erased")
def keep_erased() -> None:
    local_backups.remove_expired()
    # For a database that was restored under running processes.
    recovery.apply()
