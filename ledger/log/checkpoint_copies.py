"""Checkpoints copied outside the database. They are what exposes a cut-off tail, a rollback or a rewrite.

Each origin has a folder with `latest.note`, and `history.jsonl` with the notes as JSON strings, by size.
"""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

import msgspec

from ledger.errors import Damaged, Invalid
from ledger.formats.checkpoint import Checkpoint
from ledger.formats.ids import new_id
from ledger.models import SignedCheckpoint
from ledger.runtime import conf, durable


def folder(origin: str) -> Path:
    return conf.home() / "checkpoints" / quote(origin.replace("/", "-"), safe="")


def latest(origin: str) -> Checkpoint | None:
    path = folder(origin) / "latest.note"
    try:
        return Checkpoint.read(path)
    except FileNotFoundError:
        return None
    except Invalid:
        raise Damaged(f"The checkpoint copy {path} is not readable.") from None


def catch_up(origin: str) -> None:
    """Copy the committed checkpoints that are larger than the latest copy."""
    conf.private_folder("checkpoints")
    folder(origin).mkdir(exist_ok=True)
    with durable.locked(folder(origin)):
        copied = latest(origin)
        committed = SignedCheckpoint.objects.filter(
            size__gt=copied.size if copied else -1, note__startswith=f"{origin}\n"
        )
        note = None
        with (folder(origin) / "history.jsonl").open("ab") as file:
            for note in committed.order_by("size", "id").values_list("note", flat=True).iterator():
                # The line break comes first, so that a line cut short by a crash spoils no other.
                file.write(b"\n" + msgspec.json.encode(note))
            file.flush()
            os.fsync(file.fileno())
        if note:
            durable.write(folder(origin) / "latest.note", note)


def set_aside(origin: str) -> None:
    """Keep the copies of a log that is being replaced, where they vouch for nothing."""
    folder(origin).rename(folder(origin).with_name(f"replaced-{new_id()}"))


def keep_only(origin: str, is_kept: Callable[[int], bool]) -> None:
    """Rewrite the history with the copies of some sizes. The relay waits only while the last few are carried over."""
    path = folder(origin) / "history.jsonl"
    with durable.locked(conf.private_folder("locks")), ExitStack() as until_replaced, durable.replacing(path) as file:
        with durable.locked(folder(origin)):
            end = path.stat().st_size
        for offset, copy in history(origin):
            if offset < end and is_kept(copy.size):
                file.write(b"\n" + msgspec.json.encode(copy.note))
        until_replaced.enter_context(durable.locked(folder(origin)))
        with path.open("rb") as old:
            old.seek(end)
            file.write(old.read())


def history(origin: str) -> Iterator[tuple[int, Checkpoint]]:
    """The copies, each with the byte offset that it starts at."""
    with suppress(FileNotFoundError), (folder(origin) / "history.jsonl").open("rb") as file:
        yield from _read(file, 0)


def of_sizes(origin: str, first: int, last: int) -> Iterator[Checkpoint]:
    """The copies of `first` to `last` events. The file is opened once, since thinning may replace it at any time."""
    with suppress(FileNotFoundError), (folder(origin) / "history.jsonl").open("rb") as file:

        def is_reached(offset: int) -> bool:
            return next((copy.size >= first for _, copy in _read(file, offset)), True)

        for _, copy in _read(file, bisect_left(range(file.seek(0, os.SEEK_END)), True, key=is_reached)):
            if copy.size > last:
                return
            yield copy


def _read(file: IO[bytes], offset: int) -> Iterator[tuple[int, Checkpoint]]:
    file.seek(offset)
    for line in file:
        # A line cut short by a crash is written again, whole, by the next catch-up.
        with suppress(msgspec.DecodeError, Invalid, UnicodeError):
            yield offset, Checkpoint.parse(msgspec.json.decode(line, type=str))
        offset += len(line)
