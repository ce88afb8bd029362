"""Making a backup of a running system, from one snapshot of the database."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import IO, Any

import msgspec
from django.db import transaction

from ledger import __version__, db
from ledger.erasure import journal
from ledger.errors import Invalid, InvalidTransition
from ledger.formats.ids import printable
from ledger.formats.limits import MIB
from ledger.keys import keyring
from ledger.log import tree
from ledger.models import Installation
from ledger.operations.archive import files as segments
from ledger.operations.archive.models import Segment
from ledger.operations.backup import container, files, tables
from ledger.operations.backup.manifest import FILE, JOURNAL, MANIFEST, TABLE, Manifest
from ledger.operations.bundles import tasks as bundles
from ledger.runtime import durable, file_storage
from ledger.store import partitions

SQL = db.queries(__file__, "backup")
KIND = "backup"
SYNC_BYTES = 64 * MIB
# Takes how many members are done, and how many are known of. It is called often.
Progress = Callable[[int, int], None]


def partial_path(path: Path, job_id: object) -> Path:
    return path.with_name(f".{path.name}.{job_id}.partial")


def write(path: Path, partial: Path, progress: Progress, *, job_id: str) -> dict[str, Any]:
    """Write a backup to `partial`, and rename it to `path` once it is complete."""
    partial.unlink(missing_ok=True)
    with durable.replacing(path, partial) as file:
        summary = _write_members(file, _syncing(file, progress), job_id)
        if path.exists():
            raise InvalidTransition(f"{path} already exists.")
    return summary | {"bytes": path.stat().st_size}


def _syncing(file: IO[bytes], progress: Progress) -> Progress:
    """Wrap `progress` to sync the file as it grows. A single sync at the end could outlast the job's lease."""
    synced = 0

    def report(done: int, total: int) -> None:
        nonlocal synced
        if file.tell() - synced > SYNC_BYTES:
            os.fsync(file.fileno())
            synced = file.tell()
        progress(done, total)

    return report


def _write_members(file: IO[bytes], progress: Progress, job_id: str) -> dict[str, Any]:
    with _snapshot(job_id) as (driver, manifest, master_id, archived):
        done, total = 0, len(manifest.columns) + len(archived)
        writer = container.Writer(file, keyring.master_key(master_id), lambda: progress(done, total))
        writer.add(MANIFEST, [msgspec.json.encode(manifest)])
        # Uploaded bundles are left out: they hold data keys that no later erasure would reach.
        for name in files.names(skipping=(segments.FOLDER, bundles.FOLDER)):
            if not files.is_safe(name):
                raise Invalid(f"The storage holds a file that no restore could name: {printable(name)}. Move it away.")
            try:
                stored = file_storage.read(name)
            except file_storage.Missing:
                continue
            total += 1
            with stored:
                writer.add(FILE + name, files.chunks_of(stored))
            done += 1
        for segment in archived:
            writer.add(FILE + segment.name, _segment_chunks(segment))
            done += 1
        for name, columns in manifest.columns.items():
            with closing(tables.dump(driver, name, columns)) as rows:
                writer.add(TABLE + name, rows)
            done += 1
    if journal.size():
        with journal.path().open("rb") as entries:
            writer.add(JOURNAL, files.chunks_of(entries))
    writer.finish()
    return {"events": manifest.sealed_events, "files": done - len(manifest.columns), "master_id": master_id}


@contextmanager
def _snapshot(job_id: str) -> Iterator[tuple[Any, Manifest, str, list[Segment]]]:
    """Open a snapshot on a second connection, which leaves the job's own free to report progress."""
    names = tables.columns_to_copy()
    with db.second_connection() as second:
        with db.using(second):
            transaction.set_autocommit(False)
            db.rows("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            db.rows("SET LOCAL statement_timeout = 0")
            db.rows("SET LOCAL idle_in_transaction_session_timeout = 0")
            # Lock before the first query takes the snapshot: a table that a scrub replaced after it would lack rows.
            tables.hold(names)
            installation = Installation.objects.get()
            manifest = Manifest(
                release=__version__,
                taken_at=datetime.now(UTC),
                sealed_events=tree.size(),
                verifier_key=installation.verifier_key,
                master_ids=sorted(master_id for (master_id,) in db.rows(SQL["master_ids"])),
                migrations=tables.migrations(),
                columns=tables.columns_to_copy(),
                sequences=tables.sequences(),
                checkpoints_folder=str(journal.path().parent.absolute()),
                job_id=job_id,
                partitions=[partition.number for partition in partitions.listed()],
            )
            archived = list(Segment.objects.defer("group_starts"))
        yield second.connection, manifest, installation.master_id, archived


def _segment_chunks(segment: Segment) -> Iterator[bytes]:
    digest = sha256()
    with segments.opened(segment) as (file, _):
        for chunk in files.chunks_of(file):
            digest.update(chunk)
            yield chunk
    if digest.digest() != bytes(segment.sha256):
        raise segments.DamagedSegment(segment)
