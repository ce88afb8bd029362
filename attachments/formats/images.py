"""Decoding images, within the pixel limit."""

import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from io import BytesIO
from threading import BoundedSemaphore
from typing import IO

from PIL import Image, ImageFilter, ImageOps, ImageSequence

from attachments.formats import location
from ledger.errors import Invalid, TooLarge
from ledger.formats.limits import MIB

# Cameras that are sold as 64 megapixels make a little more.
PIXELS = 65_000_000
LARGE_PIXELS = 16_000_000
HEADER_BYTES = 2 * MIB
# These bound a scan's time. An animation past either is for a moderator to judge.
ANIMATION_FRAMES = 20_000
ANIMATION_PIXELS = 2_000_000_000
THUMBNAIL_SIZE = (480, 480)
THUMBNAIL_TYPE = "image/jpeg"
# Pillow is only ever given the decoder of the detected type.
FORMATS = {
    "image/png": "PNG",
    "image/jpeg": "JPEG",
    "image/gif": "GIF",
    "image/webp": "WEBP",
    "image/avif": "AVIF",
    "image/heic": "HEIF",
    "image/bmp": "BMP",
    "image/tiff": "TIFF",
}
# The box in which AVIF and HEIC declare a picture's width and height.
_HEIF_SIZE = re.compile(rb"\0\0\0\x14ispe\0\0\0\0(.{4})(.{4})", re.DOTALL)

# A decoder takes up to 16 bytes a pixel, and a worker has a dozen threads.
_decoders = BoundedSemaphore(2)
_large_decoders = BoundedSemaphore(1)


class TooManyPixels(TooLarge):
    """An image has at most 65 megapixels."""


class TooLong(TooManyPixels):
    """The animation is too long to check: it has over 20,000 frames, or 2,000 megapixels in all."""


class Undecodable(Invalid):
    """The image is damaged, or is not what it claims to be."""


def check_size(file: IO[bytes], media_type: str) -> None:
    """Refuse an image whose header declares too many pixels. Any other fault is for the scan to find."""
    if media_type not in FORMATS:
        return
    file.seek(0)
    # Pillow holds all that comes before the pixels, and the whole of a WebP, an AVIF or a HEIC.
    if media_type == "image/webp":
        if _webp_pixels(file.read(30)) > PIXELS:
            raise TooManyPixels(field="file")
    elif media_type in ("image/avif", "image/heic"):
        if any(math.prod(map(int.from_bytes, size)) > PIXELS for size in _HEIF_SIZE.findall(file.read(HEADER_BYTES))):
            raise TooManyPixels(field="file")
    else:
        with suppress(Undecodable), _translating():
            _open(BytesIO(file.read(HEADER_BYTES)), media_type)


def decode(file: IO[bytes], media_type: str, *, keep_alive: Callable[[], None]) -> bytes:
    """Decode the image as it is served, and give its thumbnail. No amount of metadata makes a photo damaged."""
    with location.copy_of(file, media_type) as served, ExitStack() as turns:
        turns.enter_context(_turn(_decoders, keep_alive))
        with _translating():
            is_large = math.prod(_open(served, media_type).size) > LARGE_PIXELS
        if is_large:
            turns.enter_context(_turn(_large_decoders, keep_alive))
        try:
            thumbnail = _thumbnail(served, media_type)
        except Undecodable:
            if media_type != "image/jpeg":
                raise
            thumbnail = _unterminated_jpeg_thumbnail(served)
        # What follows a photo's main picture is a camera's extra, which editors often break.
        if media_type not in ("image/jpeg", "image/heic"):
            for _ in _later_frames(served, media_type):
                keep_alive()
        return thumbnail


def blurred(thumbnail: IO[bytes]) -> bytes:
    with _translating():
        image = _open(thumbnail, THUMBNAIL_TYPE)
        return _as_jpeg(image.filter(ImageFilter.GaussianBlur(max(image.size) / 16)))


def _webp_pixels(header: bytes) -> int:
    """From the first chunk, as RFC 9649 lays it out."""

    def bits(byte: int, skip: int, count: int) -> int:
        return int.from_bytes(header[byte:], "little") >> skip & (1 << count) - 1

    match header[12:16]:
        case b"VP8X":
            return (bits(24, 0, 24) + 1) * (bits(27, 0, 24) + 1)
        case b"VP8L":
            return (bits(21, 0, 14) + 1) * (bits(21, 14, 14) + 1)
        case _:
            return bits(26, 0, 14) * bits(28, 0, 14)


@cache
def _load_heic_decoder() -> None:
    """It takes several MiB, and only a worker's scan needs it."""
    from pillow_heif import register_heif_opener

    register_heif_opener()


def _open(file: IO[bytes], media_type: str) -> Image.Image:
    if media_type == "image/heic":
        _load_heic_decoder()
    file.seek(0)
    return _within_limit(Image.open(file, formats=[FORMATS[media_type]]))


def _within_limit(image: Image.Image) -> Image.Image:
    if image.width * image.height > PIXELS:
        raise TooManyPixels(field="file")
    return image


def _later_frames(file: IO[bytes], media_type: str) -> Iterator[None]:
    with _translating():
        image, pixels = _open(file, media_type), 0
        # Not by `n_frames`, which reads a whole GIF in one step.
        for index, frame in enumerate(ImageSequence.Iterator(image)):
            pixels += frame.width * frame.height
            if index >= ANIMATION_FRAMES or pixels > ANIMATION_PIXELS:
                raise TooLong
            if index:
                _within_limit(frame).load()
            yield


def _unterminated_jpeg_thumbnail(file: IO[bytes]) -> bytes:
    """For a JPEG with no end marker. It is whole if it gives the same picture whatever comes before that marker."""
    end, thumbnails = file.seek(0, os.SEEK_END), set()
    for filler in (b"", bytes(range(255)) * 256):
        file.seek(end)
        file.write(filler + b"\xff\xd9")
        thumbnails.add(_thumbnail(file, "image/jpeg"))
    if len(thumbnails) > 1:
        raise Undecodable
    return thumbnails.pop()


def _thumbnail(file: IO[bytes], media_type: str) -> bytes:
    with _translating():
        return _shrunk(_open(file, media_type))


def _shrunk(image: Image.Image) -> bytes:
    # A JPEG is decoded at a fraction of its size. A HEIC would give its own preview, which can show something else.
    if image.format != "JPEG":
        image.load()
    if image.mode.startswith("I;16"):
        image = image.convert("I").point(lambda value: value / 256).convert("L")
    image.thumbnail(THUMBNAIL_SIZE)
    # A small image is not decoded yet, and Pillow reports damaged pixels only once.
    image.load()
    # A photo whose EXIF data is broken is still a photo.
    with suppress(Exception):
        image = ImageOps.exif_transpose(image)
    flattened = Image.new("RGBA", image.size, "silver")
    flattened.alpha_composite(image.convert("RGBA"))
    return _as_jpeg(flattened)


def _as_jpeg(image: Image.Image) -> bytes:
    output = BytesIO()
    image.convert("RGB").save(output, "JPEG", quality=80)
    return output.getvalue()


@contextmanager
def _turn(turns: BoundedSemaphore, keep_alive: Callable[[], None]) -> Iterator[None]:
    while not turns.acquire(timeout=1):
        keep_alive()
    try:
        yield
    finally:
        turns.release()


@contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except (TooManyPixels, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise TooManyPixels(field="file") from None
    # Decoders fail in many ways, and their messages can quote the file.
    except Exception:
        raise Undecodable from None
