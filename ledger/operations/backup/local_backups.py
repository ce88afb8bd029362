"""The backups that the admin started. They stay in the data folder, no page serves them, and they expire."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from django.db.models import Q, QuerySet

from ledger.jobs.models import Job
from ledger.runtime import conf
from ledger.runtime.conf import options

PREFIX = "admin-"


class Kept(NamedTuple):
    path: Path
    size: int
    made_at: datetime

    @property
    def expires_at(self) -> datetime:
        return self.made_at + timedelta(days=options.backup_days)


def path_for(job: Job) -> Path:
    return conf.private_folder("backups") / f"{PREFIX}{job.created_at:%Y%m%d-%H%M%S}-{str(job.id)[-6:]}.backup"


def kept() -> list[Kept]:
    """The backups in the data folder, newest first."""
    found = []
    for path in sorted((conf.home() / "backups").glob(f"{PREFIX}*.backup"), reverse=True):
        with suppress(FileNotFoundError):
            status = path.stat()
            found.append(Kept(path, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC)))
    return found


def remove_expired() -> None:
    """Delete expired backups. Each holds the data keys of its day, so it can still open text erased since."""
    for backup in kept():
        if backup.expires_at <= datetime.now(UTC):
            backup.path.unlink(missing_ok=True)


def jobs_with_files() -> QuerySet[Job]:
    """Those whose backup may still exist, which `made_before` tells an erasure's certificate."""
    here = Q(result__file__in=[str(backup.path) for backup in kept()])
    return Job.objects.filter(here | Q(params__has_key="file"), kind="backup").exclude(status=Job.Status.FAILED)


def made_before(moment: datetime) -> tuple[datetime | None, int]:
    """For backups started before the moment: when the last local one expires, and how many were written elsewhere."""
    jobs = Job.objects.filter(kind="backup", created_at__lt=moment).exclude(status=Job.Status.FAILED)
    on_shelf = {str(backup.path): backup.expires_at for backup in kept()}
    latest = datetime.now(UTC) + timedelta(days=options.backup_days)
    ends = [latest if job.is_open else on_shelf.get(job.result.get("file")) for job in jobs if "file" not in job.params]
    return max(filter(None, ends), default=None), len(jobs) - len(ends)
