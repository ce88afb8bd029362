"""Applying another ledger's bundle. It is verified, and then surveyed for conflicts, before anything changes."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any

from django.db import transaction
from django.template.defaultfilters import pluralize

from ledger import access
from ledger.db import locks
from ledger.errors import Invalid, InvalidTransition, LedgerError, VersionConflict
from ledger.events import ERASED_MEMBER
from ledger.formats import limits
from ledger.formats.ids import checked_id, new_id, printable, stream_of
from ledger.formats.signed_notes import Verifier
from ledger.integrity.verification.findings import in_words
from ledger.jobs import open_imports
from ledger.keys import ciphertext
from ledger.models import IdempotencyKey
from ledger.operations.bundles import erasures, files, lines, sources
from ledger.operations.bundles import scratch as scratch_files
from ledger.operations.bundles.bundle_verifier import Check
from ledger.operations.bundles.events import BundleImported
from ledger.operations.bundles.scratch import SQL, Scratch
from ledger.operations.bundles.sources import Source
from ledger.operations.imports import BATCH_BYTES
from ledger.recorder import WorkflowEvent, record, record_drafts
from ledger.store import heads

IMPORT = access.permission("bundles.import_bundle", "Import another ledger's bundle, decisions and erasures included")

CONFLICTS_NAMED = 20
# The file is read three times: to verify, to survey and to apply.
PASSES = 3
Batch = list[tuple[int, lines.Event]]
# Takes the number of bytes that all passes have read so far.
Progress = Callable[[int], None]
Writing = Callable[[], AbstractContextManager[Any]]


class ImportConflict(InvalidTransition):
    """An aggregate of the bundle exists here from another origin."""


def import_bundle(
    file: IO[bytes],
    trusted: Sequence[Verifier],
    *,
    source: str | None = None,
    progress: Progress = lambda done: None,
    writing: Writing = nullcontext,
) -> dict[str, Any]:
    """Import a bundle, and give the counts. Each batch commits inside `writing`, and a second run adds the rest."""
    # What is applied is a private copy of what was verified, whatever happens to the file meanwhile.
    with tempfile.TemporaryFile() as copy, scratch_files.opened() as scratch:
        check = Check(scratch, trusted)
        report = check.run(_copied(file, copy), progress)
        if not report["ok"]:
            raise Invalid(f"The bundle does not verify, so nothing was imported. {in_words(report['damage'])}")
        name = checked_id(report["origin"] if source is None else source, "source")
        run = _Import(copy, scratch, Source(name), progress, writing)
        run.survey(readable=check.header.readable)
        run.apply()
        with writing(), transaction.atomic():
            if open_imports.finish(name) or run.counts["members_closed"] or run.counts["keys_destroyed"]:
                about = (report["verifier_key"], report["size"], report["root_hash"])
                record(WorkflowEvent(new_id(), BundleImported(name, *about, run.counts["added"], run.skipped.total())))
    return {"source": name, **run.counts, "skipped": run.skipped.total(), "skipped_by_family": dict(run.skipped)}


def _copied(file: IO[bytes], copy: IO[bytes]) -> Iterator[bytes]:
    for raw in lines.raw_lines(file):
        copy.write(raw)
        yield raw


class _Import:
    def __init__(self, file: IO[bytes], scratch: Scratch, source: Source, progress: Progress, writing: Writing) -> None:
        self._file, self._scratch, self._source, self._writing = file, scratch, source, writing
        self._progress, self._size = progress, file.tell()
        self._done = self._size
        self.counts = dict.fromkeys(("added", "repeated", "files", "members_closed", "keys_destroyed", "keys_held"), 0)
        self.skipped: Counter[str] = Counter()

    def survey(self, *, readable: bool) -> None:
        """Find whatever would stop the import halfway."""
        conflicts: dict[str, None] = {}
        with_files = files.types_with_files()
        for batch in self._batches(1):
            for offset, line in batch:
                if family := sources.skipped_as(line):
                    self._skip(line, family)
                elif not readable and ciphertext.key_ids([line.stored()]):
                    raise Invalid("Its personal fields are encrypted. Ask for a bundle made with --readable.")
                elif line.aggregate_type in with_files:
                    self._scratch.execute(SQL["note_file_event"], (_stream(line), offset))
            fresh, imported = self._split(batch)
            self.counts["repeated"] += len(imported)
            erasures.note_keys(self._scratch, imported)
            for line in self._conflicting(fresh):
                conflicts[f"{line.aggregate_type} {line.aggregate_id}"] = None
            if len(conflicts) > CONFLICTS_NAMED:
                break
        if conflicts:
            more = ", and more" if len(conflicts) > CONFLICTS_NAMED else ""
            raise ImportConflict(
                "Nothing was imported. These conflict, because they exist here from another origin or have changed "
                f"here since an earlier import: {', '.join(list(conflicts)[:CONFLICTS_NAMED])}{more}."
            )
        self._count(files.survey(self._file, self._scratch, self._source))

    def apply(self) -> None:
        self.counts["files"] = self._count(files.store(self._file, self._scratch))
        for (member_id,) in self._scratch.execute(SQL["closed_members"]):
            with self._writing():
                self.counts["members_closed"] += erasures.close_member(self._source, member_id)
            self._progress(self._done)
        # New text must not go under a key that is about to be destroyed. The other keys go last, because the
        # bundle may release a hold on them, and has its own events for what follows an erasure.
        self._destroy_keys(getting_text=True)
        for batch in self._batches(2):
            with self._writing():
                self._record(batch)
        self._destroy_keys(getting_text=False)
        self._count(files.remove_unclaimed(self._scratch))

    def _skip(self, line: lines.Event, family: str) -> None:
        self.skipped[family] += 1
        if line.aggregate_type == ERASED_MEMBER:
            member_id = self._source.owner(checked_id(line.aggregate_id, "aggregate_id"))
            self._scratch.execute(SQL["note_closed_member"], (member_id,))

    def _conflicting(self, fresh: list[lines.Event]) -> Iterator[lines.Event]:
        local = heads.among({_stream(line) for line in fresh})
        for line in fresh:
            try:
                draft = self._source.draft(line)
                sources.check(line, draft)
            except LedgerError as error:
                error.message = f"{error.message} That is the event at position {line.position}. Nothing was imported."
                raise
            version = local[draft.stream].version if draft.stream in local else 0
            if version >= line.aggregate_version:
                yield line
            elif version and any(key.secret for key in (line.keys or {}).values()):
                self._scratch.execute(SQL["note_getting_text"], (draft.stream,))

    @transaction.atomic
    def _record(self, batch: Batch) -> None:
        # Two imports of one source take turns, so that neither mistakes the other's events for a conflict.
        locks.serialize(self._source.cause)
        fresh, _ = self._split(batch)
        if not fresh:
            return
        open_imports.note_batch(self._source.name)
        owners = erasures.owners_in(self._source, fresh)
        locks.shared(map(locks.member, owners))
        closed = erasures.closed_here(self._source, self._scratch, owners)
        drafts = [self._source.draft(line, closed) for line in fresh]
        erasures.add_dead_keys(self._source, drafts)
        try:
            self.counts["added"] += len(record_drafts(drafts))
        except VersionConflict as error:
            line = fresh[error.index or 0]
            name = f"{printable(line.aggregate_type)} {printable(line.aggregate_id)}"
            raise ImportConflict(f"The import stopped, because {name} was written here while it ran.") from None

    def _destroy_keys(self, *, getting_text: bool) -> None:
        rows = self._scratch.execute(SQL["erased_local_keys"], (getting_text,))
        while key_ids := [key_id for (key_id,) in rows.fetchmany(erasures.KEYS_AT_ONCE)]:
            with self._writing():
                destroyed, held = erasures.destroy(self._source, key_ids)
            self.counts["keys_destroyed"] += destroyed
            self.counts["keys_held"] += held
            self._progress(self._done)

    def _split(self, batch: Batch) -> tuple[list[lines.Event], dict[str, lines.Event]]:
        """Split a batch into new events, and events imported before, by local id. Skipped events are in neither."""
        fresh = {self._source.key_hash(line.event_id): line for _, line in batch if not sources.skipped_as(line)}
        used = IdempotencyKey.objects.filter(key_hash__in=fresh).values_list("key_hash", "event_id")
        imported = {str(event_id): fresh.pop(bytes(key_hash)) for key_hash, event_id in used}
        return list(fresh.values()), imported

    def _batches(self, earlier_passes: int) -> Iterator[Batch]:
        batch: Batch = []
        for offset, line in lines.events_in(self._file):
            if len(batch) == limits.BATCH_EVENTS or (batch and offset - batch[0][0] >= BATCH_BYTES):
                yield batch
                batch, self._done = [], earlier_passes * self._size + offset
                self._progress(self._done)
            batch.append((offset, line))
        yield batch

    def _count(self, steps: Iterator[None]) -> int:
        count = 0
        for _ in steps:
            count += 1
            self._progress(self._done)
        return count


def _stream(line: lines.Event) -> bytes:
    return stream_of(line.aggregate_type, line.aggregate_id)


def summary(counts: dict[str, Any]) -> str:
    families = ", ".join(f"{count} {family}" for family, count in sorted(counts["skipped_by_family"].items()))
    sentences = [
        f"Imported {counts['added']} new events; {counts['repeated']} were already there.",
        f"Skipped {counts['skipped']} about the source installation" + (f" ({families})." if families else "."),
        counts["files"] and f"Stored {counts['files']} file{pluralize(counts['files'])}.",
        counts["members_closed"]
        and f"Closed {counts['members_closed']} erased member{pluralize(counts['members_closed'])}.",
        counts["keys_destroyed"] and f"Destroyed {counts['keys_destroyed']} data keys that the source has erased.",
        counts["keys_held"] and f"A hold here keeps {counts['keys_held']} such keys: import again once it has ended.",
    ]
    return " ".join(filter(None, sentences))
