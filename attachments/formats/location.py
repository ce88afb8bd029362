"""Taking a photo's location out of its file, without touching its pixels.

A location can be in Exif, in a maker's notes, in XMP, in IPTC, or in a second picture or a video that follows the
first. So JPEG, PNG, WebP, AVIF and HEIC keep only what showing them needs, and an Exif block that has none of those.
"""

import mmap
import re
import shutil
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO

from PIL import ExifTags, Image

from attachments.formats import heif
from attachments.storage import files

Tag = ExifTags.Base
# A range of the file to keep, or bytes to put in.
Piece = range | bytes

# Far more than a real picture has. A file of millions of empty parts would take seconds to walk.
MOST_PARTS = 200_000
EXIF_BYTES = 2**20
_EXIF_MARK = b"Exif\0\0"
_LOCATING_TAGS = (Tag.GPSInfo, Tag.MakerNote, Tag.XMLPacket, Tag.IPTCNAA, Tag.ImageResources)
_KEPT_TAGS = (Tag.Orientation, Tag.Artist, Tag.Copyright)
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_JPEG_KEPT = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")
_PNG_KEPT = b"IHDR PLTE IDAT IEND tRNS gAMA cHRM sRGB iCCP cICP mDCV cLLI sBIT bKGD pHYs acTL fcTL fdAT".split()
_WEBP_KEPT = (b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP")
_TIFF_HEADER = re.compile(rb"(?:\A|Exif\0\0|\0\0\0\0)(II\*\0|MM\0\*)")
_XMP_START, _XMP_END = re.compile(rb"<(x:x[am]pmeta|rdf:RDF)\b"), b"</%s>"
# By TIFF's number for a type.
_VALUE_BYTES = {3: 2, 4: 4, 5: 8, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8}


def removed_from(file: IO[bytes], media_type: str) -> IO[bytes]:
    """Closes the file, and gives a copy to serve. Anything but a picture is given back as it is."""
    if not media_type.startswith("image/"):
        return file
    with file:
        return copy_of(file, media_type)


def copy_of(file: IO[bytes], media_type: str) -> IO[bytes]:
    """The picture without its location, in a temporary file."""
    copy = TemporaryFile()  # noqa: SIM115 - the caller closes it
    file.seek(0)
    shutil.copyfileobj(file, copy, files.CHUNK_BYTES)
    copy.flush()
    with mmap.mmap(copy.fileno(), 0) as content:
        pieces = list(_CLEANERS.get(media_type, _blanked)(content))
    if pieces:
        copy.seek(0)
        _write(pieces, file, copy)
    copy.seek(0)
    return copy


def _write(pieces: list[Piece], source: IO[bytes], target: IO[bytes]) -> None:
    for piece in pieces:
        if isinstance(piece, bytes):
            target.write(piece)
        else:
            source.seek(piece.start)
            for start in piece[:: files.CHUNK_BYTES]:
                target.write(source.read(min(files.CHUNK_BYTES, piece.stop - start)))
    target.truncate()


def _jpeg(content: mmap.mmap) -> Iterator[Piece]:
    kept_from, position = 0, 2
    for _ in range(MOST_PARTS):
        if not (marker := _JPEG_MARKER.search(content, position)):
            position = len(content)
            break
        start, code = marker.start(), marker[0][1]
        if code == 0xD9:
            position = marker.end()
            break
        position = start + 2 + max(2, int.from_bytes(content[start + 2 : start + 4]))
        data = content[start + 4 : position] if code >= 0xE0 else None
        if data is not None and not data.startswith(_JPEG_KEPT):
            yield range(kept_from, start)
            kept_from = position
            if data.startswith(_EXIF_MARK) and (exif := _harmless(data.removeprefix(_EXIF_MARK))):
                yield b"\xff\xe1" + (len(exif) + 8).to_bytes(2) + _EXIF_MARK + exif
    yield range(kept_from, position)


def _png(content: mmap.mmap) -> Iterator[Piece]:
    kept_from, position, kind = 0, 8, b""
    for _ in range(MOST_PARTS):
        if kind == b"IEND" or position + 12 > len(content):
            break
        start, (length, kind) = position, struct.unpack_from(">I4s", content, position)
        position = min(start + 12 + length, len(content))
        if kind not in _PNG_KEPT:
            yield range(kept_from, start)
            kept_from = position
            if kind == b"eXIf" and length < EXIF_BYTES and (exif := _harmless(content[start + 8 : position - 4])):
                yield len(exif).to_bytes(4) + kind + exif + zlib.crc32(kind + exif).to_bytes(4)
    yield range(kept_from, position)


def _webp(content: mmap.mmap) -> Iterator[Piece]:
    pieces: list[Piece] = []
    position, has_exif = 12, False
    for _ in range(MOST_PARTS):
        if position + 8 > len(content):
            break
        start, (kind, length) = position, struct.unpack_from("<4sI", content, position)
        position = min(start + 8 + length + length % 2, len(content))
        if kind in _WEBP_KEPT:
            pieces.append(range(start, position))
        elif kind == b"EXIF" and length < EXIF_BYTES and (exif := _harmless(content[start + 8 : start + 8 + length])):
            pieces.append(kind + len(exif).to_bytes(4, "little") + exif + bytes(len(exif) % 2))
            has_exif = True
    if content[12:16] == b"VP8X" and len(content) >= 30:
        # Its flags say whether Exif (8) and XMP (4) follow.
        pieces[:1] = [range(12, 20), bytes([content[20] & ~12 | 8 * has_exif]), range(21, 30)]
    yield b"RIFF" + (4 + sum(map(len, pieces))).to_bytes(4, "little") + b"WEBP"
    yield from pieces


def _heif(content: mmap.mmap) -> list[Piece]:
    try:
        heif.clean(content, _harmless)
    except ValueError:
        return _blanked(content)
    return []


def _harmless(block: bytes) -> bytes:
    """An Exif block as it is if it cannot hold a location, and else only its orientation and credits."""
    # Pillow fails on a damaged block in many ways.
    with suppress(Exception):
        exif = Image.Exif()
        exif.load(block)
        tags = {*exif, *exif.get_ifd(ExifTags.IFD.Exif), *exif.get_ifd(ExifTags.IFD.IFD1)}
        if tags and tags.isdisjoint(_LOCATING_TAGS) and b"Exif\0\0" not in block[6:]:
            return block
        kept = Image.Exif()
        kept.update({tag: exif[tag] for tag in _KEPT_TAGS if tag in exif and len(str(exif[tag])) < 1000})
        return kept.tobytes().removeprefix(_EXIF_MARK) if len(kept) else b""
    return b""


def _blanked(content: mmap.mmap) -> list[Piece]:
    """For GIF, TIFF and the like, whose parts cannot move: overwrite XMP and Exif's location where they are."""
    position = 0
    while found := _XMP_START.search(content, position):
        closing = _XMP_END % found[1]
        if (end := content.find(closing, found.end())) < 0:
            break
        position = end + len(closing)
        _fill(content, found.start(), position, b" ")
    for _, header in zip(range(100), _TIFF_HEADER.finditer(content), strict=False):
        with suppress(struct.error):
            _blank_exif(content, header.start(1))
    return []


def _blank_exif(content: mmap.mmap, base: int) -> None:
    order = "<" if content[base] == ord("I") else ">"

    def entries(offset: int) -> Iterator[tuple[int, int, int, int]]:
        """Each entry's tag, where it is, and its value's size and offset."""
        (count,) = struct.unpack_from(f"{order}H", content, base + offset)
        for place in range(base + offset + 2, base + offset + 2 + 12 * min(count, 500), 12):
            tag, kind, values, value = struct.unpack_from(f"{order}HHII", content, place)
            yield tag, place, values * _VALUE_BYTES.get(kind, 1), value

    def blank(place: int, size: int, offset: int) -> None:
        start = base + offset if size > 4 else place + 8
        _fill(content, start, start + min(size, EXIF_BYTES), b"\0")

    first = list(entries(struct.unpack_from(f"{order}I", content, base + 4)[0]))
    offsets = {tag: offset for tag, _, _, offset in first}
    if gps := offsets.get(Tag.GPSInfo):
        listed = list(entries(gps))
        for _, place, size, offset in listed:
            blank(place, size, offset)
        _fill(content, base + gps, base + gps + 2 + 12 * len(listed), b"\0")
    for tag, place, size, offset in [*first, *(entries(offsets[Tag.ExifOffset]) if Tag.ExifOffset in offsets else ())]:
        if tag in (Tag.MakerNote, Tag.IPTCNAA, Tag.ImageResources):
            blank(place, size, offset)


def _fill(content: mmap.mmap, start: int, end: int, byte: bytes) -> None:
    if start < (end := min(end, len(content))):
        content[start:end] = byte * (end - start)


# Each gives the pieces of a new file, or changes the file in place and gives none.
_CLEANERS: dict[str, Callable[[mmap.mmap], Iterable[Piece]]] = {
    "image/jpeg": _jpeg,
    "image/png": _png,
    "image/webp": _webp,
    "image/avif": _heif,
    "image/heic": _heif,
}
