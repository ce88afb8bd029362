"""The admin's exports and imports as jobs. Their files are in Django's storage, which web and workers share."""

import tempfile
from datetime import timedelta

import msgspec
from celery import shared_task
from django.db import transaction

from ledger import broker, db
from ledger.jobs import kinds, runner
from ledger.jobs.models import Job
from ledger.operations.bundles import exporter, importer, lines
from ledger.operations.bundles.bundle_verifier import parsed_keys
from ledger.runtime import file_storage

EXPORT, IMPORT = "export_bundle", "import_bundle"
FOLDER = "bundles"
KEPT_FOR = timedelta(days=1)


def file_of(job: Job) -> str:
    return job.params.get("upload") or f"{FOLDER}/{job.id}.bundle"


def remove_file(job: Job) -> None:
    transaction.on_commit(lambda: file_storage.remove(file_of(job)), robust=True)


@kinds.job(EXPORT, title="Export a bundle", permission=exporter.EXPORT, on_failure=remove_file)
def export(job: Job) -> bool:
    keep_lease = runner.keeping_lease(job)

    def progress(done: int, total: int) -> None:
        job.done, job.total = done, total
        keep_lease()

    # Of an earlier attempt. First, so that no bundle is made while the storage is away.
    file_storage.remove(file_of(job))
    with tempfile.TemporaryFile() as file:
        file.writelines(exporter.bundle(msgspec.convert(job.params["header"], lines.Header), progress))
        job.result = {"events": job.done, "bytes": file.tell()}
        file.seek(0)
        runner.while_keeping_lease(job, lambda: file_storage.save(file_of(job), file))
    return True


@kinds.job(IMPORT, title="Import a bundle", permission=importer.IMPORT, on_failure=remove_file)
def import_upload(job: Job) -> bool:
    keep_lease = runner.keeping_lease(job)

    def progress(done: int) -> None:
        job.done = done
        keep_lease()

    with runner.while_keeping_lease(job, lambda: file_storage.read(file_of(job))) as file:
        job.total = importer.PASSES * file.seek(0, 2)
        file.seek(0)
        trusted, source = parsed_keys(job.params["key"]), job.params["source"]
        # Batches commit apart from the job's row. A worker that takes over skips those already imported.
        counts = importer.import_bundle(file, trusted, source=source, progress=progress, writing=db.separate_connection)
    job.done = job.total = counts["added"] + counts["repeated"] + counts["skipped"]
    job.result = counts | {"summary": importer.summary(counts)}
    remove_file(job)
    return True


@broker.every(seconds=600)
@shared_task(name="ledger.remove_old_bundles")
def remove_old_bundles() -> None:
    in_use = {file_of(job) for job in Job.objects.filter(kind__in=(EXPORT, IMPORT), status__in=Job.OPEN)}
    file_storage.remove_abandoned(FOLDER, KEPT_FOR, in_use)
