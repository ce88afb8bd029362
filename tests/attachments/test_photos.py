"""What cameras and editors really make is accepted, under the default settings."""

import time
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from attachments.formats import images, location
from attachments.storage import files
from ledger.formats.limits import MIB
from tests.support.background import in_thread
from tests.support.uploads import picture, scanned, send, stored_bytes


def saved(image, kind, **options):
    output = BytesIO()
    image.save(output, kind, **options)
    return output.getvalue()


def with_much_xmp(*, zipped):
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", "<rdf:li>an ancestor</rdf:li>" * (MIB // 8), zip=zipped)
    return picture(pnginfo=info)


PHOTOS = {
    "no end marker": ("image/jpeg", lambda: picture("JPEG")[:-2]),
    "progressive, with no end marker": ("image/jpeg", lambda: picture("JPEG", progressive=True)[:-2]),
    "half an end marker": ("image/jpeg", lambda: picture("JPEG", progressive=True)[:-1]),
    "much XMP": ("image/png", lambda: with_much_xmp(zipped=False)),
    "much compressed XMP": ("image/png", lambda: with_much_xmp(zipped=True)),
    "50 megapixels": ("image/jpeg", lambda: saved(Image.new("L", (8160, 6144)), "JPEG")),
    "64 megapixels": ("image/jpeg", lambda: saved(Image.new("L", (9248, 6936)), "JPEG")),
    "AVIF": ("image/avif", lambda: picture("AVIF", mode="RGBA")),
    "animated AVIF": ("image/avif", lambda: picture("AVIF", frames=3)),
    "HEIC": ("image/heic", lambda: picture("HEIF")),
    "HEIC of 10 bits": ("image/heic", lambda: picture("HEIF", mode="I;16")),
    "HEIC in tiles": ("image/heic", lambda: saved(Image.new("RGB", (256, 192), "red"), "HEIF", tile_size=64)),
}


def thumbnail_of(attachment):
    return Image.open(BytesIO(stored_bytes(files.thumbnail_key_of(attachment.id))))


@pytest.mark.parametrize(("media_type", "make"), PHOTOS.values(), ids=PHOTOS)
def test_ordinary_photo_is_available_and_has_a_thumbnail(media_type, make):
    photo = scanned(make())
    assert (photo.media_type, photo.status, photo.engines) == (media_type, "available", ["blocklist", "pillow"])
    thumbnail = thumbnail_of(photo)
    assert thumbnail.width / thumbnail.height == pytest.approx(4 / 3, abs=0.01)


@pytest.mark.parametrize("kind", ["JPEG", "AVIF", "HEIF"])
def test_photo_that_lacks_some_of_its_pixels_is_still_damaged(kind):
    assert "damaged" in scanned(picture(kind)[:-300]).reason


@pytest.mark.parametrize("kind", ["AVIF", "HEIF"])
def test_photo_past_the_pixel_limit_is_refused(platform, monkeypatch, kind):
    content = saved(Image.new("RGB", (128, 64)), kind)
    for limit, status in ((128 * 64, 201), (128 * 64 - 1, 413)):
        monkeypatch.setattr(images, "PIXELS", limit)
        assert send(platform, content).status_code == status


@pytest.mark.parametrize("kind", ["AVIF", "HEIF"])
def test_thumbnail_is_upright(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert thumbnail_of(scanned(picture(kind, exif=exif.tobytes()))).size == (48, 64)


@pytest.mark.parametrize(("large_pixels", "at_once"), [(64 * 48 - 1, 1), (64 * 48, 2)])
def test_large_pictures_are_decoded_one_at_a_time(monkeypatch, large_pixels, at_once):
    running, counts = [], []

    def slowly(image):
        running.append(image)
        time.sleep(0.3)
        counts.append(len(running))
        running.pop()

    monkeypatch.setattr(images, "LARGE_PIXELS", large_pixels)
    monkeypatch.setattr(images, "_shrunk", slowly)
    scans = [in_thread(lambda: images.decode(BytesIO(picture()), "image/png", keep_alive=int)) for _ in range(4)]
    for scan in scans:
        scan.result()
    assert max(counts) == at_once


def test_heic_with_any_damage_to_its_tables_can_still_be_served():
    whole = picture("HEIF", exif=Image.Exif().tobytes(), xmp=b"<x/>")

    @given(st.dictionaries(st.integers(0, 500), st.integers(0, 255), max_size=30))
    def keeps_its_length(changes):
        damaged = bytes(changes.get(place, byte) for place, byte in enumerate(whole))
        with location.removed_from(BytesIO(damaged), "image/heic") as served:
            assert len(served.read()) == len(whole)

    keeps_its_length()
