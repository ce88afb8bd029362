"""A photo is served without its location, and with the very same pixels."""

from io import BytesIO

import pytest
from PIL import ExifTags, Image, PngImagePlugin

from tests.support.database import count_events
from tests.support.uploads import picture, scanned

PLACE = b"Lindisfarne"
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><exif:GPSAreaInformation>%b</exif:GPSAreaInformation></x:xmpmeta>' % PLACE


def exif(*, gps=True, orientation=6):
    block = Image.Exif()
    block[ExifTags.Base.Orientation], block[ExifTags.Base.Make] = orientation, "A camera"
    if gps:
        block[ExifTags.IFD.GPSInfo] = {
            ExifTags.GPS.GPSLatitude: (55.0, 40.0, 9.0),
            ExifTags.GPS.GPSMapDatum: PLACE.decode(),
        }
    return block.tobytes()


def png_text(name, text):
    info = PngImagePlugin.PngInfo()
    info.add_itxt(name, text)
    return info


def with_segment(code, data):
    return picture("JPEG")[:2] + bytes([0xFF, code]) + (len(data) + 2).to_bytes(2) + data + picture("JPEG")[2:]


def box(kind, body):
    return (len(body) + 8).to_bytes(4) + kind + body


PHOTOS = {
    "JPEG": lambda: picture("JPEG", exif=exif(), xmp=XMP),
    "progressive JPEG": lambda: picture("JPEG", exif=exif(), progressive=True),
    "JPEG with IPTC": lambda: with_segment(0xED, b"Photoshop 3.0\0" + PLACE),
    "JPEG with a second picture": lambda: picture("JPEG") + picture("JPEG", exif=exif()),
    "JPEG with a video": lambda: picture("JPEG") + b"\0\0\0\x18ftypmp42\xa9xyz" + PLACE,
    "PNG": lambda: picture("PNG", exif=exif(), pnginfo=png_text("XML:com.adobe.xmp", XMP.decode())),
    "animated PNG": lambda: picture("PNG", frames=3, exif=exif()),
    "WebP": lambda: picture("WEBP", exif=exif(), xmp=XMP),
    "animated WebP": lambda: picture("WEBP", frames=3, exif=exif()),
    "GIF": lambda: picture("GIF", comment=XMP),
    "TIFF": lambda: picture("TIFF", exif=exif()),
    "AVIF": lambda: picture("AVIF", exif=exif(), xmp=XMP),
    "AVIF with bare XMP": lambda: picture("AVIF", xmp=b"<place>%b</place>" % PLACE),
    # Pillow's encoder crashes on an animation that is turned.
    "animated AVIF": lambda: picture("AVIF", frames=3, exif=exif(orientation=1), xmp=XMP),
    "HEIC": lambda: picture("HEIF", exif=exif(), xmp=XMP),
    "HEIC with two pictures": lambda: picture("HEIF", frames=2, exif=exif(), xmp=XMP),
    "HEIC with a video": lambda: picture("HEIF") + box(b"mpvd", box(b"\xa9xyz", PLACE)),
    "HEIC with unused data": lambda: picture("HEIF") + box(b"mdat", PLACE),
    "HEIC with a phone's notes": lambda: picture("HEIF") + b"SEFH" + PLACE,
}


def seen(content):
    with Image.open(BytesIO(content)) as image:
        return image.tobytes(), image.getexif().get(ExifTags.Base.Orientation), getattr(image, "n_frames", 1)


@pytest.mark.parametrize("make", PHOTOS.values(), ids=PHOTOS)
def test_location_is_removed_and_the_picture_is_not_touched(platform, settings, make):
    settings.MODLEDGER_ATTACHMENT_TYPES += ["image/tiff"]
    uploaded = make()
    response = platform.get(f"attachments/{scanned(uploaded).id}/content/")
    served = response.getvalue()
    assert (PLACE in uploaded, PLACE in served, int(response["Content-Length"])) == (True, False, len(served))
    assert seen(served) == seen(uploaded)
    with Image.open(BytesIO(served)) as image:
        assert not image.getexif().get_ifd(ExifTags.IFD.GPSInfo)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])
def test_photo_with_no_location_is_served_byte_for_byte(platform, any_storage, kind):
    uploaded = picture(kind, exif=exif(gps=False), icc_profile=b"a profile")
    assert platform.get(f"attachments/{scanned(uploaded).id}/content/").getvalue() == uploaded


def test_original_is_for_moderators_and_auditors_and_is_recorded(api):
    uploaded = PHOTOS["JPEG"]()
    path = f"attachments/{scanned(uploaded).id}/content/"
    assert api("platform").get(path, original="true").status_code == 403
    assert [api(role).get(path, original="true").getvalue() for role in ("moderator", "auditor")] == [uploaded] * 2
    assert api("moderator").get(path, original="perhaps").status_code == 400
    assert count_events("attachment.opened") == 2
