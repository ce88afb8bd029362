"""Restoring a backup into an empty installation, in one transaction."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO

import msgspec
from django.contrib.contenttypes.models import ContentType
from django.db import transaction

from ledger import db
from ledger.erasure import journal, recovery, statistics
from ledger.errors import InvalidTransition, LedgerError, Misconfigured
from ledger.formats.ids import new_id, printable
from ledger.formats.signed_notes import Verifier
from ledger.identity.models import Staff
from ledger.integrity import installation
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.log import checkpoint_copies
from ledger.models import SignedCheckpoint
from ledger.operations.backup import container, files, local_backups, tables
from ledger.operations.backup.events import Restored
from ledger.operations.backup.manifest import FILE, JOURNAL, MANIFEST, TABLE, Manifest
from ledger.operations.keys import keys_file
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import conf, context, durable, file_storage

SQL = db.queries(__file__, "backup")
FINISH = "finish_restore"
UNFINISHED = "It had not ended when the backup that was restored here was taken."
Members = Iterator[tuple[str, Iterator[bytes]]]

logger = logging.getLogger(__name__)
# `restore` prints the notes itself.
_is_restoring = ContextVar("is_restoring", default=False)


def check(file: IO[bytes], keys: keys_file.Keys, progress: Callable[[int], None]) -> Manifest:
    """Read all of a backup, and change nothing."""
    manifest, members = _opened(file, keys, progress)
    for _ in members:
        pass
    return manifest


def restore(file: IO[bytes], keys: keys_file.Keys, progress: Callable[[int], None]) -> tuple[Manifest, list[str]]:
    """Install the keys, the rows and every journalled erasure, and migrate. Also gives notes for the operator."""
    manifest, members = _opened(file, keys, progress)
    keys_file.changes_for(keys)
    installation.check_server()
    job_id, left_out = _left_open(manifest), list[str]()
    if not job_id:
        job_id, left_out = _install(manifest, members, keys)
    ContentType.objects.clear_cache()
    with context.setting(_is_restoring, True):
        installation.prepare()
    job = Job.objects.get(id=job_id)
    if job.error:
        raise LedgerError(f"The data is restored, but nothing that sends to other systems is paused. {job.error}")
    notes = job.result["notes"]
    if left_out:
        notes.append(f"No migration makes these, so they were left out: {', '.join(left_out)}.")
    return manifest, notes


def finish(job: Job) -> bool:
    """What has to wait for the migrations. As a job, it is done by the next start if `restore` is killed."""
    # `migrate` does this last, so a kill can skip it and leave no migration pending.
    statistics.keep_personal_columns_out()
    restored = msgspec.convert(job.params["restored"], Restored)
    _complete_own_job(job.params["backup_job_id"], restored)
    record(WorkflowEvent(new_id(), restored))
    notes = [note for step in installation.after_restore if (note := step())]
    job.result = {"notes": notes}
    if not _is_restoring.get():
        transaction.on_commit(lambda: logger.warning(" ".join(["Finished a restore that was cut short.", *notes])))
    return True


def original_folder(manifest: Manifest) -> Path | None:
    """The backed-up installation's `checkpoints/`, if that is another folder than ours and can still be read."""
    folder = Path(manifest.checkpoints_folder)
    # Another ledger may have the same path.
    its_log = folder / checkpoint_copies.folder(Verifier.parse(manifest.verifier_key).name).name
    return folder if os.access(its_log, os.R_OK) and folder.resolve() != journal.path().parent.resolve() else None


def _left_open(manifest: Manifest) -> str | None:
    """The job of an earlier restore of this backup, which was killed after its commit."""
    found = db.rows(SQL["open_job"], [FINISH, manifest.taken_at]) if _has_table(Job._meta.db_table) else []
    return found[0][0] if found else None


def _install(manifest: Manifest, members: Members, keys: keys_file.Keys) -> tuple[str, list[str]]:
    """The one transaction. Gives the job that does the rest, and what was left out."""
    stored: list[str] = []
    # The lock that a first start takes to migrate.
    with durable.locked(conf.private_folder("locks")), transaction.atomic():
        db.rows("SET LOCAL statement_timeout = 0")
        db.rows("SET LOCAL idle_in_transaction_session_timeout = 0")
        _require_empty()
        tables.check_known(manifest)
        origin = Verifier.parse(manifest.verifier_key).name
        replaces_its_log = _signed_here(origin)
        made = tables.rebuild_empty(manifest)
        try:
            _load(manifest, made, members, stored)
            _take_later_erasures(manifest)
        except BaseException:
            # The cause matters more, and the next attempt accepts files that are already there.
            with suppress(file_storage.StorageUnavailable):
                file_storage.remove(*stored)
            raise
        job_id = _leave_last_steps(manifest)
        installation.install_broker()
        # Before the commit: after a crash between the two, the restore can simply be run again.
        keys_file.install(keys)
        if replaces_its_log:
            checkpoint_copies.set_aside(origin)
    return job_id, tables.left_out(manifest, made)


def _leave_last_steps(manifest: Manifest) -> str:
    unfinished = [job_id for (job_id,) in db.rows(SQL["cancel_backups"], [UNFINISHED])]
    params = {
        "restored": Restored(manifest.taken_at, manifest.release, manifest.sealed_events),
        "backup_job_id": manifest.job_id or (unfinished[0] if len(unfinished) == 1 else None),
        jobs.AT_START: True,
    }
    job_id = new_id()
    # Not through the model: the table is still as the backup's release had it.
    db.rows(
        SQL["add_job"], [job_id, FINISH, *(msgspec.json.encode(each).decode() for each in (params, context.snapshot()))]
    )
    return job_id


def _complete_own_job(job_id: str | None, restored: Restored) -> None:
    """The backup's own job was running in its snapshot, and the restore shows that it ended well."""
    if job := Job.objects.filter(id=job_id).first() if job_id else None:
        job.status, job.error, job.finished_at = Job.Status.COMPLETED, "", restored.taken_at
        job.result = {"restored": True, "events": restored.sealed_events}
        if "file" in job.params or local_backups.path_for(job).exists():
            job.result["file"] = job.params.get("file") or str(local_backups.path_for(job))
        job.save()


def _take_later_erasures(manifest: Manifest) -> None:
    if (folder := original_folder(manifest)) and (original := folder / journal.path().name).exists():
        with original.open("rb") as entries:
            journal.append(files.chunks_of(entries))


def _opened(file: IO[bytes], keys: keys_file.Keys, progress: Callable[[int], None]) -> tuple[Manifest, Members]:
    reader, masters = container.Reader(file), keys.master_keys()
    if reader.header.master_id not in masters:
        raise _lacking(f"the master key with id {printable(reader.header.master_id)}")
    members = reader.members(masters[reader.header.master_id], progress)
    name, chunks = next(members, ("", iter(())))
    try:
        manifest = msgspec.json.decode(next(chunks) if name == MANIFEST else b"", type=Manifest)
    except msgspec.DecodeError:
        raise container.BrokenBackup from None
    if absent := set(manifest.master_ids) - set(masters):
        raise _lacking(f"the master key with id {min(absent)}")
    if manifest.verifier_key not in map(str, keys.verifiers()):
        raise _lacking(f"the signing key for {manifest.verifier_key}")
    return manifest, members


def _lacking(key: str) -> Misconfigured:
    return Misconfigured(
        f"This backup needs {key}. Give --keys a keys file that `keys export` or `backup --keys` wrote "
        "since the last rotation before it."
    )


def _require_empty() -> None:
    if _has_table("ledger_events") and _holds_data():
        raise InvalidTransition(
            "This installation is not empty, and a restore never overwrites data. "
            "Use a new MODLEDGER_HOME, or an empty database."
        )
    if db.rows(SQL["other_sessions"])[0][0]:
        raise InvalidTransition("Other programs are connected to this database. Stop them, and restore again.")


def _signed_here(origin: str) -> bool:
    """Whether the checkpoint copies are only those of the empty installation, which was started with the same key."""
    copy = checkpoint_copies.latest(origin)
    if copy is None or not _has_table(SignedCheckpoint._meta.db_table):
        return False
    return SignedCheckpoint.objects.filter(note=copy.note).exists()


def _has_table(name: str) -> bool:
    return any(table.name == name for table in tables.ours())


def _holds_data() -> bool:
    """Whether there are events besides journalled erasures and the creation of an owner who never logged in."""
    kinds = sorted(kind for (kind,) in db.rows(SQL["first_events"], [recovery.RECORDED_BY]))
    return bool(kinds) and not (
        kinds == ["identity.staff_created", "role.bound"] and Staff.objects.filter(username="owner").exists()
    )


def _load(manifest: Manifest, made: dict[str, list[str]], members: Members, stored: list[str]) -> None:
    awaited = dict(manifest.columns)
    for name, chunks in members:
        if name.startswith(FILE):
            # Whoever made the backup chose the name.
            if not files.is_safe(file_name := name.removeprefix(FILE)):
                raise container.BrokenBackup(f"The backup names a file outside the storage: {printable(file_name)}")
            if files.put(file_name, chunks):
                stored.append(file_name)
        elif name.startswith(TABLE) and (table := name.removeprefix(TABLE)) in awaited:
            columns = awaited.pop(table)
            if table in made:
                tables.load(table, columns, chunks)
        elif name == JOURNAL:
            journal.append(chunks)
        else:
            raise container.BrokenBackup(f"The backup holds something unknown: {printable(name)}")
    if awaited:
        raise container.BrokenBackup(f"The backup lacks the table {min(awaited)}.")
    tables.finish(manifest, made)
