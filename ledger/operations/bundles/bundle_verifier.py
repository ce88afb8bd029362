"""Verifying a bundle in one pass, with public keys alone: no database, and no data folder."""

import codecs
import os
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from ledger.errors import Invalid
from ledger.formats import cosignatures, hashed_reports, merkle
from ledger.formats.checkpoint import NOTE_CHARACTERS, Checkpoint
from ledger.formats.cosignatures import WitnessKey
from ledger.formats.envelope import NO_HASH, StoredEvent
from ledger.formats.ids import MAIN, stream_of
from ledger.formats.signed_notes import Verifier
from ledger.integrity.verification.events import check_own_hash
from ledger.integrity.verification.findings import Finding
from ledger.operations.bundles import decryption, lines
from ledger.operations.bundles.scratch import SQL, Scratch

PROGRESS_LINES = 2000


def trusted_keys(given: str) -> list[Verifier]:
    return parsed_keys(_keys_text(given, "--key"))


def witness_keys(given: Sequence[str]) -> list[WitnessKey]:
    texts = [key for each in given for key in _keys_text(each, "--witness").split() or [""]]
    return [WitnessKey.parse(text, "--witness") for text in texts]


def _keys_text(given: str, option: str) -> str:
    """Keys are given as themselves, or as the name of a file that holds them."""
    if os.path.exists(given):  # noqa: PTH110 - a Path raises on a key that is too long to be a name
        with Path(given).open("rb") as file:
            raw = file.read(NOTE_CHARACTERS)
        given = raw.decode("utf-16" if raw.startswith(codecs.BOM_UTF16) else "utf-8-sig", errors="replace")
    elif "+" not in given:
        raise Invalid("Is neither a verifier key (NAME+ID+KEY) nor a file.", field=option)
    return given


def parsed_keys(text: str) -> list[Verifier]:
    return [Verifier.parse(key) for key in text.split() or [""]]


class Check:
    """After a `run` that found nothing, `header` and `checkpoint` can be trusted, and `scratch` lists the files."""

    header: lines.Header
    checkpoint: Checkpoint

    def __init__(
        self,
        scratch: Scratch,
        trusted: Sequence[Verifier],
        saved: Checkpoint | None = None,
        witnesses: Sequence[WitnessKey] = (),
    ) -> None:
        self._scratch, self._trusted, self._saved, self._witnesses = scratch, trusted, saved, witnesses
        self._frontier, self._digest = merkle.Frontier(), sha256()
        self._saved_root: bytes | None = merkle.EMPTY_ROOT if saved and not saved.size else None
        self._chosen: set[bytes] = set()
        self._file: tuple[lines.File, int, Any] | None = None
        self._offset = self._events = self._files = 0

    def run(self, raw_lines: Iterable[bytes], progress: Callable[[int], None] = lambda offset: None) -> dict[str, Any]:
        """Verify the bundle and give the report. `progress` is told how many bytes are read."""
        try:
            self._read(raw_lines, progress)
        except Finding as finding:
            return hashed_reports.report(subject="bundle", ok=False, damage=finding.document())
        return hashed_reports.report(
            subject="bundle",
            ok=True,
            verifier_key=self.header.verifier_keys[0],
            origin=self.checkpoint.origin,
            size=self.checkpoint.size,
            root_hash=self.checkpoint.root.hex(),
            whole=self.header.aggregates is None,
            readable=self.header.readable,
            events=self._events,
            files=self._files,
            grew_from=self._saved and {"size": self._saved.size, "root_hash": self._saved.root.hex()},
            **({"witnesses": list(map(str, self._witnesses))} if self._witnesses else {}),
        )

    def _read(self, raw_lines: Iterable[bytes], progress: Callable[[int], None]) -> None:
        sealed = False
        for number, raw in enumerate(raw_lines, 1):
            if number == 1:
                _check_opening(raw)
            if sealed:
                raise Finding("inserted", f"{'Line' if raw.strip() else 'Empty line'} {number} follows the seal.")
            if not raw.endswith(b"\n"):
                raise Finding("truncated", f"Line {number} has no end: the file is cut off, or the line is too long.")
            try:
                line = lines.decode(raw)
            except Invalid:
                raise Finding("altered", f"Line {number} is not a line of a bundle.") from None
            match line:
                case lines.Header() if number == 1:
                    self._check_header(line)
                case lines.Event() if number > 1 and not self._files:
                    self._check_event(line)
                case lines.File() if number > 1 and self.header.readable:
                    self._end_file()
                    self._file, self._files = (line, self._offset + len(raw), sha256()), self._files + 1
                case lines.Chunk() if self._file:
                    self._file[2].update(line.data)
                case lines.Seal() if number > 1:
                    self._end_file()
                    self._check_tree()
                    self._check_seal(line, raw)
                    sealed = True
                case _:
                    raise Finding("inserted", f"Line {number} is out of place.")
            self._digest.update(raw)
            self._offset += len(raw)
            if number % PROGRESS_LINES == 0:
                progress(self._offset)
        if not sealed:
            raise Finding("truncated", "The file ends before its seal.")
        if self._saved:
            self._check_growth(self._saved)

    def _check_header(self, header: lines.Header) -> None:
        if header.format != lines.FORMAT:
            raise Finding("altered", f"It claims format {header.format}, and this release reads {lines.FORMAT}.")
        try:
            self._keys = [Verifier.parse(text) for text in header.verifier_keys]
            self.header, self.checkpoint = header, Checkpoint.parse(header.checkpoint)
        except Invalid as error:
            raise Finding("altered", f"The header is not readable. {error}") from None
        if self._keys[0] not in self._trusted:
            hint = ""
            if any(key in self._trusted for key in self._keys):
                hint = " It says that your key was rotated: ask the operator for the current one."
            elif any(key.name == self._keys[0].name for key in self._trusted):
                hint = " If it was exported before a rotation, ask the operator for the key of that time."
            raise Finding("bad_signature", f"The bundle is not sealed by the key that you gave.{hint}")
        # The seal vouches for the earlier keys.
        if not self.checkpoint.is_signed_by(self._keys):
            raise Finding("bad_signature", "The bundle's checkpoint is not signed by its key.")
        if problem := cosignatures.missing(self.checkpoint, self._witnesses):
            raise Finding("bad_signature", problem)
        self._chosen = {stream_of(*name) for name in header.aggregates or ()}

    def _check_event(self, line: lines.Event) -> None:
        event = line.stored()
        check_own_hash(event)
        if event.fork_id != MAIN:
            raise Finding.about(event, "inserted", "It belongs to a fork.")
        if self.header.aggregates is None:
            self._check_place(event, line.position)
        elif event.stream not in self._chosen:
            raise Finding.about(event, "inserted", "Its aggregate is not among the bundle's.")
        elif not merkle.is_included(
            merkle.leaf_hash(event.audit_hash),
            line.position,
            self.checkpoint.size,
            line.proof or [],
            self.checkpoint.root,
        ):
            raise Finding.about(event, "rewritten", "Its proof does not lead to the checkpoint.")
        self._check_chain(event)
        if self.header.readable:
            try:
                decryption.personal_fields(event, line.keys)
            except Invalid as error:
                raise Finding.about(event, "missing_key", error.message) from None
        self._events += 1

    def _check_place(self, event: StoredEvent, position: int) -> None:
        due = self._frontier.size
        if position > due < self.checkpoint.size:
            raise Finding("deleted", "It is missing from its place in the bundle.", position=due)
        if position < due or due == self.checkpoint.size:
            raise Finding.about(event, "inserted", "The log has no place for it.")
        self._frontier.append(event.audit_hash)
        if self._saved and self._saved.size == self._frontier.size:
            self._saved_root = self._frontier.root()

    def _check_chain(self, event: StoredEvent) -> None:
        if event.aggregate_version == 1 and event.previous_hash == NO_HASH:
            linked = self._scratch.execute(SQL["start_chain"], (event.stream, event.audit_hash))
        else:
            before = (event.stream, event.aggregate_version - 1, event.previous_hash)
            linked = self._scratch.execute(SQL["extend_chain"], (event.audit_hash, *before))
        if not linked.rowcount:
            raise Finding.about(event, "reordered", "It does not follow the version before it in the bundle.")

    def _end_file(self) -> None:
        if self._file:
            line, offset, digest = self._file
            stream = stream_of(line.aggregate_type, line.aggregate_id)
            noted = self._scratch.execute(SQL["note_file"], (line.key, stream, offset, digest.hexdigest()))
            if not noted.rowcount or not self._has_chain(stream):
                raise Finding("inserted", "A file is there twice, or belongs to none of the bundle's aggregates.")

    def _check_tree(self) -> None:
        if self.header.aggregates is not None:
            if not all(map(self._has_chain, self._chosen)):
                raise Finding("deleted", "An aggregate that the header names has no events in the bundle.")
        elif self._frontier.size < self.checkpoint.size:
            message = f"The events end here, but the checkpoint is for {self.checkpoint.size}."
            raise Finding("truncated", message, position=self._frontier.size)
        elif self._frontier.root() != self.checkpoint.root:
            raise Finding("rewritten", "The events are not those that were signed for.")

    def _check_seal(self, seal: lines.Seal, raw: bytes) -> None:
        if seal.sha256 != self._digest.hexdigest() or lines.encode(seal) != raw:
            raise Finding("altered", "The file's bytes are not those that were sealed.")
        if not self._keys[0].accepts(seal.signed_text(seal.sha256), seal.signature):
            raise Finding("bad_signature", "The seal is not signed by the key that you gave.")

    def _check_growth(self, saved: Checkpoint) -> None:
        latest, proof = self.checkpoint, self.header.consistency
        if not saved.is_signed_by([*self._keys, *self._trusted]):
            raise Finding("bad_signature", "The saved checkpoint is not signed by any of this ledger's keys.")
        restarted = " The log has a new origin, as after an accepted loss." if saved.origin != latest.origin else ""
        if saved.size > latest.size:
            message = f"The log ends here, but the saved checkpoint is for {saved.size} events.{restarted}"
            raise Finding("truncated", message, position=latest.size)
        if self._saved_root is not None:
            grew = self._saved_root == saved.root
        elif saved.size == latest.size:
            grew = saved.root == latest.root
        elif proof and proof.size == saved.size:
            grew = merkle.is_consistent(saved.size, latest.size, proof.hashes, saved.root, latest.root)
        else:
            raise Invalid(
                "A bundle of chosen aggregates proves growth only from the checkpoint that it was exported for. "
                "Ask for one made with `export_events --checkpoint`, or for a whole one."
            )
        if not grew:
            raise Finding(
                "rewritten", f"The first {saved.size} events are not those of the saved checkpoint.{restarted}"
            )

    def _has_chain(self, stream: bytes) -> bool:
        return self._scratch.execute(SQL["has_chain"], (stream,)).fetchone() is not None


def _check_opening(raw: bytes) -> None:
    if raw.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16)) or (raw.startswith(lines.OPENING) and b"}\r" in raw):
        raise Finding("altered", "It was saved as text, with a byte order mark or other line ends. Copy it as it is.")
    if not raw.startswith(lines.OPENING):
        raise Finding("altered", "It does not start as a bundle does. If it is compressed, unpack it first.")
