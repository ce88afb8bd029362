"""A segment's file: events by aggregate and version, in small row groups.

That order serves both ways of reading. One entity, or replay's walk over the aggregates, needs one row group
of a segment at a time, and a walk by position needs each segment once. pyarrow is slow to import, so each
function does that itself.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import IO, Any

from ledger.errors import FutureVersion
from ledger.formats import limits
from ledger.formats.envelope import StoredEvent
from ledger.formats.ids import stream_of

FORMAT = b"1"
GROUP_EVENTS = 250
GROUP_BYTES = 128 * 1024
PLACE_BYTES = 20

# `stream` follows from the names.
_COLUMNS = [name for name in StoredEvent.__struct_fields__ if name != "stream"]
_TIMES = ("occurred_at", "created_at")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def place(stream: bytes, version: int) -> bytes:
    """What a file's rows are sorted by."""
    return stream + version.to_bytes(4)


def size_of(event: StoredEvent) -> int:
    return len(event.payload) + len(event.metadata or b"")


def write(events: Sequence[StoredEvent], file: IO[bytes]) -> bytes:
    """Write a segment, and give the places at which its row groups start."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema, starts = _schema(), b""
    with pq.ParquetWriter(
        file,
        schema,
        compression="zstd",
        compression_level=3,
        use_dictionary=False,
        write_statistics=False,
        write_page_checksum=True,
        column_encoding=dict.fromkeys(("position", "aggregate_version"), "DELTA_BINARY_PACKED"),
    ) as writer:
        by_chain = sorted(events, key=lambda event: (event.stream, event.aggregate_version))
        for group in limits.in_pages(by_chain, size=size_of, most=GROUP_EVENTS, budget=GROUP_BYTES):
            starts += place(group[0].stream, group[0].aggregate_version)
            columns = {name: [getattr(event, name) for event in group] for name in _COLUMNS}
            writer.write_table(pa.Table.from_pydict(columns, schema))
    return starts


class Reader:
    def __init__(self, file: IO[bytes]) -> None:
        import pyarrow.parquet as pq

        self._file = pq.ParquetFile(file, pre_buffer=False, page_checksum_verification=True)
        if self._file.schema_arrow.metadata[b"modledger.segment"] != FORMAT:
            raise FutureVersion("An archive segment was written by a later release.")
        self.groups: int = self._file.num_row_groups

    def group(self, number: int) -> list[StoredEvent]:
        import pyarrow as pa

        table = self._file.read_row_group(number, use_threads=False).combine_chunks()
        columns = {}
        for name in _COLUMNS:
            array = table[name].chunk(0)
            if name in _TIMES:
                # Several times faster than pyarrow's own conversion.
                columns[name] = [_EPOCH + _MICROSECOND * micros for micros in array.view(pa.int64()).to_pylist()]
            else:
                columns[name] = (array.view(pa.binary()) if name in ("payload", "metadata") else array).to_pylist()
        columns["stream"] = list(map(stream_of, columns["aggregate_type"], columns["aggregate_id"], columns["fork_id"]))
        return list(map(StoredEvent, *(columns[name] for name in StoredEvent.__struct_fields__)))


def _schema() -> Any:
    import pyarrow as pa

    types = {"position": pa.int64()}
    types |= dict.fromkeys(("schema_version", "aggregate_version"), pa.int32())
    types |= dict.fromkeys(_TIMES, pa.timestamp("us", "UTC"))
    types |= dict.fromkeys(("previous_hash", "audit_hash"), pa.binary(32))
    return pa.schema([(name, types.get(name, pa.string())) for name in _COLUMNS], {b"modledger.segment": FORMAT})
