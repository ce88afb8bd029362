"""Importing JSON Lines: one new event a line, in flat memory, under the rules of any other append."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import BinaryIO, NamedTuple

from ledger.errors import IdempotencyConflict, LedgerError, TooLarge
from ledger.formats import canonical, limits
from ledger.operations.imports.keys import LineKeys
from ledger.recorder import NewEvent, record_drafts
from ledger.recorder.drafts import Draft, drafted
from ledger.runtime import context

BATCH_BYTES = 4 * limits.MIB
_BLANK = b" \t\r\n" + BOM_UTF8


class Line(NamedTuple):
    number: int
    draft: Draft


@dataclass
class Tally:
    added: int = 0
    repeated: int = 0
    bytes_read: int = 0


class BadLine(Exception):
    def __init__(self, number: int, cause: LedgerError) -> None:
        super().__init__(f"line {number}: {cause} ({cause.code})")
        self.number, self.cause = number, cause


def import_lines(
    file: BinaryIO,
    tally: Tally,
    *,
    path: str = "-",
    source: str | None = None,
    progress: Callable[[], None] | None = None,
) -> None:
    """Add each line that is not there yet. Stops at the first bad line, and keeps those before it."""
    origin = canonical.encode({"source": source}).decode() if source else None
    with context.acting(recorded_by=context.IMPORTED), LineKeys(path, source) as keys:
        for batch in _batches(file, tally):
            for line in batch:
                line.draft.origin = origin
            _record(batch, keys, tally)
            if progress:
                progress()


def _batches(file: BinaryIO, tally: Tally) -> Iterator[list[Line]]:
    batch: list[Line] = []
    size, acting = 0, context.current()
    for number, text in enumerate(iter(lambda: file.readline(limits.BATCH_BYTES + 1), b""), 1):
        tally.bytes_read += len(text)
        try:
            if len(text) > limits.BATCH_BYTES:
                raise TooLarge("The line is longer than the limit of 16 MiB.")
            if text.strip(_BLANK):
                batch.append(
                    Line(number, drafted(NewEvent.from_json(canonical.parse(text)), acting, datetime.now(UTC)))
                )
        except LedgerError as error:
            yield batch
            if text.strip(_BLANK).startswith(b"[") or b"}\r{" in text:
                error.message = "The file must be JSON Lines: one object a line, each line ending in LF or CRLF."
            raise BadLine(number, error) from None
        size += len(text)
        if len(batch) == limits.BATCH_EVENTS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _record(batch: list[Line], keys: LineKeys, tally: Tally) -> None:
    drafts = [line.draft for line in batch]
    keys.assign(drafts)
    failure = None
    while drafts:
        try:
            receipts = record_drafts(drafts)
        except LedgerError as error:
            if error.index is None:
                raise
            if isinstance(error, IdempotencyConflict) and keys.step_aside(drafts, error.index):
                continue
            failure, drafts = BadLine(batch[error.index].number, error), drafts[: error.index]
        else:
            repeated = sum(receipt.repeated for receipt in receipts)
            tally.repeated += repeated
            tally.added += len(receipts) - repeated
            break
    if failure:
        raise failure
