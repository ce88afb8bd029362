"""Decoding images, within the pixel limit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from threading import BoundedSemaphore
from typing import IO

from PIL import Image, ImageFilter, ImageOps, ImageSequence

from ledger.errors import Invalid, TooLarge
from ledger.formats.limits import MIB

PIXELS = 50_000_000
HEADER_BYTES = 2 * MIB
# These bound a scan's time. An animation past either is for a moderator to judge.
ANIMATION_FRAMES = 20_000
ANIMATION_PIXELS = 40 * PIXELS
THUMBNAIL_SIZE = (480, 480)
THUMBNAIL_TYPE = "image/jpeg"
# Pillow is only ever given the decoder of the detected type.
FORMATS = {
    "image/png": "PNG",
    "image/jpeg": "JPEG",
    "image/gif": "GIF",
    "image/webp": "WEBP",
    "image/bmp": "BMP",
    "image/tiff": "TIFF",
}

# The largest image takes 200 MB, and a worker has a dozen threads.
_decoders = BoundedSemaphore(2)


class TooManyPixels(TooLarge):
    """An image has at most 50 megapixels."""


class TooLong(TooManyPixels):
    """The animation is too long to check: it has over 20,000 frames, or 2,000 megapixels in all."""


class Undecodable(Invalid):
    """The image is damaged, or is not what it claims to be."""


def check_size(file: IO[bytes], media_type: str) -> None:
    """Refuse an image whose header declares too many pixels. Any other fault is for the scan to find."""
    if media_type not in FORMATS:
        return
    file.seek(0)
    # Pillow holds all that comes before the pixels, and the whole of a WebP twice over.
    if media_type == "image/webp":
        if _webp_pixels(file.read(30)) > PIXELS:
            raise TooManyPixels(field="file")
    else:
        with suppress(Undecodable), _translating():
            _open(BytesIO(file.read(HEADER_BYTES)), media_type)


def decode(file: IO[bytes], media_type: str, *, keep_alive: Callable[[], None]) -> bytes:
    """Decode the image, and give its thumbnail."""
    while not _decoders.acquire(timeout=1):
        keep_alive()
    try:
        with _translating():
            thumbnail = _thumbnail(_open(file, media_type))
        # What follows a JPEG's first picture is a camera's extra, which editors often break.
        if media_type != "image/jpeg":
            for _ in _later_frames(file, media_type):
                keep_alive()
        return thumbnail
    finally:
        _decoders.release()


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


def _open(file: IO[bytes], media_type: str) -> Image.Image:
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


def _thumbnail(image: Image.Image) -> bytes:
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
