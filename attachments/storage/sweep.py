"""Removing stored files that no event accounts for. The state tables are never the evidence."""

from collections.abc import Callable
from datetime import timedelta

from django.utils import timezone

from attachments import permissions
from attachments.models import Attachment
from attachments.storage import files
from ledger import db, entities
from ledger.errors import Misconfigured
from ledger.jobs import kinds, runner
from ledger.jobs.models import Job
from ledger.runtime import file_storage

SQL = db.queries(__file__, "sweep")
KIND = "attachment_sweep"
GRACE = timedelta(days=1)
# Only crashes leave strays. Many more of them than recorded files means the wrong database, not litter.
PLAUSIBLE_EXCESS = 10
STRAYS_A_SWEEP = 5000
REMOVALS_A_BATCH = 50


@kinds.job(KIND, title="Sweep stored files", permission=permissions.VIEW_JOBS)
def sweep(job: Job) -> bool:
    """Survey one folder a batch, and remove no stray until all have been seen. `params` may hold `force`."""
    if not job.cursor:
        job.cursor = {"folders": [files.FOLDER], "strays": []}
        job.result = {"recorded": 0, "strays": 0, "removed": 0, "returned": 0}
    keep_alive = runner.keeping_lease(job)
    if job.cursor["folders"]:
        _survey(job, job.cursor["folders"].pop(), keep_alive)
        return False
    if job.result["strays"] > job.result["recorded"] + PLAUSIBLE_EXCESS and not job.params.get("force"):
        raise Misconfigured(
            f"The ledger accounts for {job.result['recorded']} stored files and not for {job.result['strays']}, so "
            "the storage may be another installation's. No stray was removed; `sweep_attachments --force` would."
        )
    batch, job.cursor["strays"] = job.cursor["strays"][:REMOVALS_A_BATCH], job.cursor["strays"][REMOVALS_A_BATCH:]
    # An import may have recorded some of them since the survey.
    for key in _unaccounted(batch):
        keep_alive()
        file_storage.remove(key)
        job.result["removed"] += 1
    return not job.cursor["strays"]


def _survey(job: Job, folder: str, keep_alive: Callable[[], None]) -> None:
    folders, keys = file_storage.listing(folder)
    job.cursor["folders"] += folders
    unaccounted = _unaccounted(keys)
    job.done += len(keys)
    job.result["recorded"] += len(keys) - len(unaccounted)
    day_ago = timezone.now() - GRACE
    # Events prove that these are ours and were deleted, so they go without waiting for the check on strays.
    for key in _returned(keys):
        keep_alive()
        if file_storage.is_older(key, day_ago):
            file_storage.remove(key)
            job.result["returned"] += 1
    for key in unaccounted:
        keep_alive()
        if file_storage.is_older(key, day_ago):
            job.result["strays"] += 1
            if len(job.cursor["strays"]) < STRAYS_A_SWEEP:
                job.cursor["strays"].append(key)


def _unaccounted(keys: list[str]) -> list[str]:
    accounted = {stream for (stream,) in db.rows(SQL["recorded"], [_streams_in(keys)])}
    return [key for key in keys if files.stream_in(key) not in accounted]


def _returned(keys: list[str]) -> list[str]:
    """Those whose events say that the bytes are gone, as when an old copy of the storage was put back."""
    by_id = {head.aggregate_id: head.stream for head in entities.heads_of(_streams_in(keys))}
    suspects = Attachment.objects.filter(id__in=by_id, stored=False).values_list("id", flat=True)
    states = (entities.from_events(Attachment, attachment_id) for attachment_id in suspects)
    removed = {by_id[state.id] for state in states if state and not state.stored}
    return [key for key in keys if files.stream_in(key) in removed]


def _streams_in(keys: list[str]) -> list[bytes]:
    return list({stream for key in keys if (stream := files.stream_in(key))})
