"""Archived events by position, for `ledger.store.event_store`."""

from bisect import bisect_right
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from threading import Lock

import msgspec

from ledger import db
from ledger.formats.envelope import StoredEvent, audit_hash
from ledger.formats.limits import MIB
from ledger.operations.archive import files, parquet
from ledger.operations.archive.models import Segment

SQL = db.queries(__file__, "archive")
CACHE_BYTES = 48 * MIB

# A row group's events by position, packed: a third of the memory, and no reader can change another's.
Group = dict[int | None, bytes]
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(StoredEvent).decode


class Cache:
    """The row groups that were read last. Personal fields in them are ciphertext."""

    def __init__(self) -> None:
        self._groups: OrderedDict[object, tuple[Group, int]] = OrderedDict()
        self._bytes = 0
        self._lock = Lock()

    def get(self, key: object) -> Group | None:
        with self._lock:
            if key not in self._groups:
                return None
            self._groups.move_to_end(key)
            return self._groups[key][0]

    def put(self, key: object, group: Group) -> None:
        size = sum(len(row) + 120 for row in group.values())
        with self._lock:
            if key not in self._groups:
                self._groups[key] = group, size
                self._bytes += size
            while self._bytes > CACHE_BYTES:
                self._bytes -= self._groups.popitem(last=False)[1][1]


_cache = Cache()
# By name, the stamp that a file had when all its bytes were found to be right.
_sound: dict[str, object] = {}


def at_positions(positions: list[int]) -> list[StoredEvent]:
    """The archived events at these positions, each checked against its leaf of the tree."""
    leaves = db.rows(SQL["leaves"], [positions])
    events: list[StoredEvent] = []
    for segment, its_leaves in _by_segment(leaves):
        events += _read(segment, its_leaves)
    return events


def _by_segment(leaves: list[db.Row]) -> Iterator[tuple[Segment, list[db.Row]]]:
    positions = [leaf[0] for leaf in leaves]
    start = 0
    for segment in Segment.objects.raw(SQL["holding"], [positions]) if positions else ():
        start = bisect_right(positions, segment.first_position - 1, start)
        yield segment, leaves[start : bisect_right(positions, segment.last_position, start)]


def _read(segment: Segment, leaves: list[db.Row]) -> list[StoredEvent]:
    index, width = bytes(segment.group_starts), parquet.PLACE_BYTES
    starts = [index[offset : offset + width] for offset in range(0, len(index), width)]
    wanted = defaultdict(list)
    for position, stream, version, sealed_hash in leaves:
        wanted[max(0, bisect_right(starts, parquet.place(stream, version)) - 1)].append((position, sealed_hash))
    events, reader = [], None
    with files.opened(segment) as (file, stamp):
        if _sound.get(segment.name) != stamp:
            files.check_whole(segment, file)
            _sound[segment.name] = stamp
        for number in sorted(wanted):
            key = (segment.name, stamp, number)
            if (group := _cache.get(key)) is None:
                reader = reader or parquet.Reader(file)
                # A packed row keeps the spare room of its buffer unless it is copied.
                group = {event.position: bytes(memoryview(_pack(event))) for event in reader.group(number)}
                # A group of one event is not cached: no other event would be read from it.
                if len(group) > 1:
                    _cache.put(key, group)
            for position, sealed_hash in wanted[number]:
                event = _unpack(group[position]) if position in group else None
                if event is None or not audit_hash(event) == event.audit_hash == sealed_hash:
                    raise files.DamagedSegment(segment, f"does not hold what was sealed at position {position}")
                events.append(event)
    return events
