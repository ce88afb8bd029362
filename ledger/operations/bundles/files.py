"""Importing a readable bundle's files. A file is stored only at a path that its aggregate's state names."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import IO

from ledger import entities, registry
from ledger.aggregates import Aggregate, Fact
from ledger.errors import Invalid
from ledger.operations.backup.files import is_safe, put
from ledger.operations.bundles import erasures, lines
from ledger.operations.bundles.scratch import SQL, Scratch
from ledger.operations.bundles.sources import Source
from ledger.runtime import file_storage


def types_with_files() -> list[str]:
    return [name for name, model in registry.models().items() if model.stored_files is not Aggregate.stored_files]


def survey(bundle: IO[bytes], scratch: Scratch, source: Source) -> Iterator[None]:
    """Settle which files to store, and refuse any that is not what its events say. It yields as it goes."""
    for stream, rows in groupby(scratch.execute(SQL["file_events"]), itemgetter(0)):
        state = _folded(bundle, [offset for _, offset in rows], source, scratch)
        local = entities.find(type(state), state.id)
        here = local.stored_files() if local else []
        scratch.executemany(SQL["note_local_file"], [(key, state.aggregate_type, state.id) for key in here])
        # If the bundle adds no event to the aggregate, a missing file was deleted here, and must stay deleted.
        for key in state.stored_files() if not local or local.version < state.version else ():
            if key not in here:
                scratch.execute(SQL["want_file"], (key, _checked_offset(scratch, key, stream, state)))
        yield


def store(bundle: IO[bytes], scratch: Scratch) -> Iterator[None]:
    for key, offset in scratch.execute(SQL["wanted_files"]):
        bundle.seek(offset)
        put(key, _chunks(bundle))
        yield


def remove_unclaimed(scratch: Scratch) -> Iterator[None]:
    """Remove the files of an earlier import that the new events did away with."""
    for key, aggregate_type, aggregate_id in scratch.execute(SQL["local_files"]):
        if key not in entities.get(registry.models()[aggregate_type], aggregate_id).stored_files():
            file_storage.remove(key)
        yield


def _chunks(bundle: IO[bytes]) -> Iterator[bytes]:
    for line in map(lines.decode, lines.raw_lines(bundle)):
        if not isinstance(line, lines.Chunk):
            return
        yield line.data


def _folded(bundle: IO[bytes], offsets: list[int], source: Source, scratch: Scratch) -> Aggregate:
    first = lines.event_at(bundle, offsets[0])
    state = registry.models()[first.aggregate_type](id=first.aggregate_id)
    for offset in offsets:
        line = lines.event_at(bundle, offset)
        draft = source.draft(line, erasures.closed_here(source, scratch, erasures.owners_in(source, [line])))
        state.advance(
            Fact(draft.data, line.aggregate_version, line.event_id, draft.actor_id, draft.occurred_at, draft.created_at)
        )
    return state


def _checked_offset(scratch: Scratch, key: str, stream: bytes, state: Aggregate) -> int:
    name = f"{state.aggregate_type} {state.id}"
    if not is_safe(key):
        raise Invalid(f"A file of {name} has a path that is not plain and relative.")
    offset, digest = scratch.execute(SQL["file"], (key, stream)).fetchone() or (None, None)
    if offset is None:
        raise Invalid(f"The bundle lacks a file of {name}. Export again, with --readable.")
    if state.file_digests().get(key, digest) != digest:
        raise Invalid(f"A file of {name} is not the one that its events describe.")
    return offset
