"""Taking the metadata out of an AVIF or HEIC file, in place: its tables hold offsets, so nothing can move."""

import mmap
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

# Far more than a real picture has. They bound the time that a made-up file takes.
MOST_PARTS = 50_000
MOST_EXIF_BLOCKS = 4
_BLANK_BYTES = 2**20
# Coded pictures, and those that are put together from others.
_PICTURES = (b"av01", b"hvc1", b"hvt1", b"lhv1", b"avc1", b"grid", b"iovl", b"iden", b"tmap", b"sato")
# What showing a picture needs: in the file, and in an animation and its tracks.
_NEEDED = (b"ftyp", b"meta", b"mdat", b"moov", b"mvhd", b"trak", b"tkhd", b"tref", b"edts", b"mdia")


class Box(NamedTuple):
    kind: bytes
    start: int
    body: range


class Item(NamedTuple):
    kind: bytes
    # Where its kind is written.
    place: int
    extents: list[range]


def clean(content: mmap.mmap, harmless: Callable[[bytes], bytes]) -> None:
    """Overwrite all but the pictures and the harmless part of Exif. Raises ValueError if the tables are damaged."""
    boxes = list(islice(_walk(content, range(len(content))), MOST_PARTS))
    metas = [box for box in boxes if box.kind == b"meta"]
    items = list(islice((item for meta in metas[:MOST_EXIF_BLOCKS] for item in _items(content, meta)), MOST_PARTS))
    exifs = [item for item in items if item.kind == b"Exif" and len(item.extents) == 1][:MOST_EXIF_BLOCKS]
    rewritten = {item.place: _exif(content, item.extents[0], harmless) for item in exifs}

    unneeded = [box for box in boxes if box.kind not in _NEEDED]
    blanked = [box.body for box in unneeded]
    blanked += [extent for item in items if item.kind not in _PICTURES for extent in item.extents]
    # A phone puts its video and its own notes after the last box.
    blanked.append(range(max((box.body.stop for box in boxes), default=len(content)), len(content)))
    if not any(box.kind == b"moov" for box in boxes):
        # In a still, bytes that no picture uses are a video, or what an editor left behind.
        used = [extent for item in items if item.kind in _PICTURES for extent in item.extents]
        blanked += _gaps([*used, *_gaps([box.body for box in boxes if box.kind == b"mdat"], content)], content)
    for extent in _gaps(_gaps(blanked, content), content):
        for start in extent[::_BLANK_BYTES]:
            size = min(_BLANK_BYTES, extent.stop - start)
            content[start : start + size] = bytes(size)

    for box in unneeded:
        content[box.start + 4 : box.start + 8] = b"free"
    for item in items:
        if exif := rewritten.get(item.place):
            content[item.extents[0].start : item.extents[0].start + len(exif)] = exif
        elif item.kind not in _PICTURES:
            # Readers pass over an item of a kind that they do not know, and would reject an empty one that they do.
            content[item.place : item.place + 4] = b"skip"


def _exif(content: mmap.mmap, extent: range, harmless: Callable[[bytes], bytes]) -> bytes:
    """An Exif item starts with the distance to its block."""
    stored = content[extent.start : min(extent.stop, extent.start + _BLANK_BYTES)]
    start = 4 + int.from_bytes(stored[:4])
    kept = harmless(stored[start:])
    return stored[:start] + kept if kept and start + len(kept) <= len(stored) else b""


def _gaps(extents: list[range], content: mmap.mmap) -> list[range]:
    """The parts of the file that none of these covers."""
    gaps, position = [], 0
    for extent in sorted(filter(None, extents), key=lambda extent: extent.start):
        gaps.append(range(position, min(extent.start, len(content))))
        position = max(position, extent.stop)
    return [*gaps, range(position, len(content))]


def _boxes(content: mmap.mmap, within: range) -> Iterator[Box]:
    start = within.start
    for _ in range(MOST_PARTS):
        size, body = int.from_bytes(content[start : start + 4]), start + 8
        if size == 1:
            size, body = int.from_bytes(content[body : body + 8]), body + 8
        end = start + size if size else within.stop
        if not body <= end <= within.stop:
            return
        yield Box(content[start + 4 : start + 8], start, range(body, end))
        start = end


def _walk(content: mmap.mmap, within: range, containers: tuple[bytes, ...] = (b"moov", b"trak")) -> Iterator[Box]:
    for box in _boxes(content, within):
        yield box
        if box.kind in containers[:1]:
            yield from _walk(content, box.body, containers[1:])


def _items(content: mmap.mmap, meta: Box) -> Iterator[Item]:
    tables = {box.kind: box.body for box in _boxes(content, meta.body[4:])}
    if b"iinf" not in tables or b"iloc" not in tables:
        raise ValueError("The items are not listed.")
    extents = _extents(content, tables[b"iloc"], tables.get(b"idat", range(0)).start)
    listed = tables[b"iinf"]
    for entry in _boxes(content, listed[8 if any(content[listed.start : listed.start + 1]) else 6 :]):
        read = _reader(content, entry.body)
        id_bytes = 4 if read(4) >> 24 > 2 else 2
        item_id, _, kind = read(id_bytes), read(2), read(4)
        yield Item(kind.to_bytes(4), entry.body.start + 6 + id_bytes, extents.pop(item_id, []))


def _extents(content: mmap.mmap, table: range, inline_start: int) -> dict[int, list[range]]:
    """Where each item's bytes are, as the `iloc` box of ISO 14496-12 lays it out."""
    read = _reader(content, table)
    version, sizes = read(4) >> 24, read(2)
    offset_bytes, length_bytes, base_bytes, index_bytes = (sizes >> shift & 15 for shift in (12, 8, 4, 0))
    id_bytes = 4 if version > 1 else 2
    extents: dict[int, list[range]] = {}
    parts = 0
    for _ in range(read(id_bytes)):
        item_id, method, _ = read(id_bytes), read(2) & 15 if version else 0, read(2)
        base, count = read(base_bytes) + (inline_start if method == 1 else 0), read(2)
        if (parts := parts + 1 + count) > MOST_PARTS or method > 1:
            raise ValueError("The items are in too many parts, or inside one another.")
        for _ in range(count):
            read(index_bytes if version else 0)
            start, length = base + read(offset_bytes), read(length_bytes)
            # No length means the rest of the file.
            extents.setdefault(item_id, []).append(range(len(content))[start : start + length if length else None])
    return extents


def _reader(content: mmap.mmap, within: range) -> Callable[[int], int]:
    """Gives a function that reads the next number, of so many bytes."""
    position = within.start

    def read(size: int) -> int:
        nonlocal position
        if (position := position + size) > within.stop:
            raise ValueError("A box ends early.")
        return int.from_bytes(content[position - size : position])

    return read
