import hashlib
import io
import tracemalloc
import wave
import zipfile

import pytest
from django.core.files.storage import default_storage
from hypothesis import given
from hypothesis import strategies as st

from attachments import services
from attachments.formats import images, media_types
from ledger import erasure
from tests.support.accounts import refusal
from tests.support.background import drift, run_jobs, verify
from tests.support.database import count_events, sql
from tests.support.uploads import PDF, form, picture, png_claiming, scanned, send, stored_keys

MIB = 1024 * 1024


def zipped():
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        archive.writestr("a.txt", "text")
    return output.getvalue()


def sound():
    output = io.BytesIO()
    with wave.open(output, "wb") as file:
        file.setparams((1, 1, 8000, 0, "NONE", ""))
        file.writeframes(bytes(100))
    return output.getvalue()


def test_file_goes_from_upload_through_scan_and_fetch_to_deletion(any_storage, platform):
    content = picture()
    answer = send(platform, content, post_id="p1")
    made = answer.json()
    path = f"attachments/{made['id']}/"
    assert (answer.status_code, made["status"], made["post_id"]) == (201, "pending", "p1")
    assert (made["byte_size"], made["sha256"]) == (len(content), hashlib.sha256(content).hexdigest())
    assert stored_keys() == {made["object_key"]}

    run_jobs()
    assert platform.get(path).json()["status"] == "available"
    assert platform.get(f"{path}content/").getvalue() == content

    assert platform.delete(path, {"reason": "A mistake"}).json()["status"] == "deleted"
    assert refusal(platform.get(f"{path}content/")) == (404, "not_found", None)
    assert len(stored_keys()) == 2
    run_jobs()
    assert stored_keys() == set()

    history = platform.get(f"history/attachment/{made['id']}/").json()["results"]
    assert [(event["event_type"], event["actor_id"]) for event in history] == [
        ("attachment.uploaded", "u1"),
        ("attachment.scanned", "system:scanner"),
        ("attachment.deleted", platform.token.id),
        ("attachment.bytes_removed", "system:storage"),
    ]
    assert history[0]["idempotency_key"] == f"attachment.uploaded:{made['id']}"
    assert history[1]["causation_id"] == history[0]["event_id"]
    assert not drift()
    assert verify()["ok"]


ORDINARY = [
    ("image/png", picture()),
    ("image/png", picture(mode="P", transparency=0)),
    ("image/png", picture(mode="LA")),
    ("image/png", picture(mode="1")),
    ("image/png", picture(mode="I;16")),
    ("image/png", picture(frames=3)),
    ("image/jpeg", picture("JPEG")),
    ("image/jpeg", picture("JPEG", mode="CMYK", progressive=True)),
    ("image/jpeg", picture("JPEG", exif=b"Exif\0\0not really")),
    ("image/jpeg", picture("JPEG") + b"a phone's trailing video</svg>"),
    ("image/jpeg", picture("MPO", frames=2)[:-500]),
    ("image/gif", picture("GIF", frames=3)),
    ("image/webp", picture("WEBP")),
    ("image/webp", picture("WEBP", lossless=True, frames=2)),
    ("application/pdf", PDF),
    ("application/pdf", b"\xef\xbb\xbf\r\n\r\n" + PDF + b"\0\xff"),
    ("text/plain", b"x"),
    ("text/plain", b"\r\n\r\n"),
    ("text/plain", b"BMX tyres\r\nMZ 250\r\n"),
    ("text/plain", b"GIF89a is a format."),
    ("text/plain", b"%PDF files are hard to edit."),
    ("text/plain", b"Here is my icon:\n<svg></svg>\n"),
    ("text/plain", b"<html> is the root of a page."),
    *(("text/plain", "Tea ☕\r\n".encode(encoding)) for encoding in ("utf-16-le", "utf-16-be", "utf-32")),
    ("text/plain", b"<!-- notes -->\n# Markdown"),
    ("text/plain", b"\x1b[31ma coloured log\x1b[0m\n"),
    *(("text/plain", "Crème brûlée".encode(encoding)) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
]


def test_ordinary_files_are_accepted_as_what_they_are_whatever_their_names(platform):
    made = [send(platform, content, "wrong.exe" if n % 2 else "none").json() for n, (_, content) in enumerate(ORDINARY)]
    run_jobs()
    shown = [platform.get(f"attachments/{each['id']}/").json() for each in made]
    assert [(each["media_type"], each["status"]) for each in shown] == [(kind, "available") for kind, _ in ORDINARY]


@pytest.mark.parametrize(
    ("content", "status", "says"),
    [
        pytest.param(b"", 400, "empty", id="empty"),
        pytest.param(zipped(), 400, "application/zip", id="zip"),
        pytest.param(sound(), 400, "audio/x-wav", id="wav, which starts like webp"),
        pytest.param(b"MZ\x90\0" + bytes(200), 400, "accepted types", id="program"),
        pytest.param(b"\xff\xff\xff\xff\0\1", 400, "accepted types", id="binary"),
        pytest.param(b"text\n" * MIB + bytes(9), 400, "accepted types", id="binary after text"),
        pytest.param(b"\xff\xfe" + zipped(), 400, "accepted types", id="binary after a byte order mark"),
        pytest.param("<html><p>Hello".encode("utf-16"), 400, "text/html", id="html in utf-16"),
        pytest.param(b"\n<!DOCTYPE html><script>1</script>", 400, "text/html", id="html"),
        pytest.param(b'<?xml version="1.0"?>\n<svg><script/></svg>\n', 400, "image/svg+xml", id="svg"),
        pytest.param(png_claiming(10_000, 6501), 413, "65 megapixels", id="just too many pixels"),
        pytest.param(png_claiming(10_000, 10_000), 413, "65 megapixels", id="too many pixels"),
        pytest.param(png_claiming(90_000, 90_000), 413, "65 megapixels", id="far too many pixels"),
    ],
)
def test_refused_file_leaves_nothing_behind(platform, content, status, says):
    answer = send(platform, content)
    assert (answer.status_code, answer.json()["field"]) == (status, "file")
    assert says in answer.json()["detail"]
    assert (stored_keys(), count_events("attachment.%")) == (set(), 0)


def test_limit_is_exactly_25_mib(platform):
    for size in (25 * MIB + 1, 26 * MIB):
        answer = send(platform, b"a" * size)
        assert refusal(answer) == (413, "too_large", "file")
        assert "25 MiB" in answer.json()["detail"]
    assert stored_keys() == set()
    assert send(platform, b"a" * 25 * MIB).status_code == 201


@pytest.mark.parametrize("options", [{}, {"lossless": True}, {"frames": 2}])
def test_webp_past_the_pixel_limit_is_refused(platform, monkeypatch, options):
    for limit, status in ((64 * 48, 201), (64 * 48 - 1, 413)):
        monkeypatch.setattr(images, "PIXELS", limit)
        assert send(platform, picture("WEBP", **options)).status_code == status


@pytest.mark.parametrize("kind", ["WEBP", "PNG"])
def test_large_image_is_admitted_in_flat_memory(kind, tmp_path):
    (tmp_path / "large").write_bytes(picture(kind, exif=bytes(20 * MIB)))
    with (tmp_path / "large").open("rb") as file:
        tracemalloc.start()
        try:
            services.upload(file=file, file_name="large", owner_user_id="u1")
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 8 * MIB


def test_operator_can_change_the_accepted_types(platform, settings):
    settings.MODLEDGER_ATTACHMENT_TYPES = ["application/zip", "image/bmp", "image/tiff"]
    made = [scanned(content) for content in (zipped(), picture("BMP"), picture("TIFF"))]
    assert [each.media_type for each in made] == settings.MODLEDGER_ATTACHMENT_TYPES
    assert [each.has_thumbnail for each in made] == [False, True, True]
    assert send(platform, picture()).status_code == 400


def test_malformed_requests_are_refused_by_field(platform):
    body, kind = form(picture(), owner_user_id="u1")

    def raw(body, content_type=kind):
        return refusal(platform.client.generic("POST", "/api/v1/attachments/", body, content_type))

    assert raw(body[:-500]) == (400, "invalid", "file")
    assert raw(body.replace(b'; filename="photo.png"', b"")) == (400, "invalid", "file")
    assert raw(body.removesuffix(b"--edge--\r\n") + body) == (400, "invalid", "file")
    assert raw(b"{}", "application/json") == raw(b"") == (400, "invalid", "file")
    assert raw(body, "multipart/form-data")[:2] == (400, "invalid")
    for owner in (None, "", "staff:1", "a\0b", "u" * 513):
        assert refusal(send(platform, picture(), owner_user_id=owner)) == (400, "invalid", "owner_user_id")
    assert refusal(send(platform, picture(), postid="p1")) == (400, "invalid", "postid")
    assert stored_keys() == set()


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ("../../etc/passwd", "passwd"),
        ("C:\\\\Users\\\\ada\\\\photo.png", "photo.png"),
        ("..", "file"),
        ("Screenshot at 9.41\u202fAM &amp; more.png", "Screenshot at 9.41\u202fAM &amp; more.png"),
        ("a\u202egnp.exe", "agnp.exe"),
        ("x" * 300 + ".png", "x" * 251 + ".png"),
    ],
)
def test_name_is_only_a_label(platform, sent, kept):
    made = send(platform, picture(), sent).json()
    assert made["file_name"] == kept
    assert kept not in made["object_key"]


@given(content=st.binary(min_size=1), name=st.text())
def test_any_bytes_have_a_type_and_any_name_is_one_line(content, name):
    assert "/" in media_types.detect(io.BytesIO(content))
    assert len(services.plain_name(name).splitlines()) == 1


def test_name_in_another_encoding_is_refused_with_the_cause(platform):
    body, kind = form(picture(), "café.png", owner_user_id="u1")
    answer = platform.client.generic("POST", "/api/v1/attachments/", body.replace("é".encode(), b"\xe9", 1), kind)
    assert (answer.status_code, "UTF-8" in answer.json()["detail"]) == (400, True)


def test_name_and_hash_are_stored_encrypted(platform):
    made = send(platform, picture(), "my-diagnosis.png", key="k").json()
    run_jobs()
    rows = sql(
        "SELECT encode(payload, 'escape') FROM ledger_events UNION ALL SELECT job::text FROM ledger_jobs job"
        " UNION ALL SELECT request::text FROM ledger_requests request"
    )
    assert made["id"] in str(rows)
    assert "diagnosis" not in str(rows)
    assert made["sha256"] not in str(rows)


def test_repeated_upload_is_stored_once_and_another_file_conflicts(platform):
    first, again = (send(platform, picture(), key="k") for _ in range(2))
    assert (first.status_code, again.status_code, again.json()["id"]) == (201, 200, first.json()["id"])
    for other in (
        send(platform, picture(seed=1), key="k"),
        send(platform, picture(), "other.png", key="k"),
        send(platform, picture(), key="k", post_id="p1"),
    ):
        assert refusal(other)[:2] == (409, "idempotency_conflict")
    assert len(stored_keys()) == 1


def test_denied_upload_leaves_no_file(platform):
    erasure.close_member("u1", cause="test")
    assert refusal(send(platform, picture()))[:2] == (403, "denied")
    assert stored_keys() == set()


def test_storage_that_fails_is_a_503_and_records_nothing(platform, settings, tmp_path):
    (tmp_path / "attachments").write_text("in the way of the folder")
    settings.STORAGES = settings.STORAGES | {
        "default": settings.STORAGES["default"] | {"OPTIONS": {"location": str(tmp_path)}}
    }
    assert default_storage.exists("attachments")
    assert refusal(send(platform, picture()))[:2] == (503, "unavailable")
    assert count_events("attachment.%") == 0


def test_list_filters_by_status_owner_and_post(platform):
    first = send(platform, picture(), post_id="p1").json()["id"]
    run_jobs()
    second = send(platform, picture(), owner_user_id="u2").json()["id"]

    def listed(**query):
        return [each["id"] for each in platform.get("attachments/", **query).json()["results"]]

    assert listed() == [second, first]
    assert listed(status="available") == listed(post_id="p1") == listed(owner_user_id="u1") == [first]


def test_form_without_its_closing_boundary_counts_for_nothing(platform):
    body, content_type = form(picture())
    body = body.removesuffix(b"--\r\n") + b'\r\nContent-Disposition: form-data; name="owner_user_id"\r\n\r\nu42'
    assert platform.client.generic("POST", "/api/v1/attachments/", body, content_type).status_code == 400
    assert stored_keys() == set()
