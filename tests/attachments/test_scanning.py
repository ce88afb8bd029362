from uuid import uuid4

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from attachments import services, tasks
from attachments.formats import images
from attachments.scans import scanner
from ledger import erasure
from ledger.jobs.models import Job
from tests.support.accounts import refusal
from tests.support.background import drift, run_jobs
from tests.support.database import count_events
from tests.support.uploads import PDF, now, pending, picture, quarantined, scanned, stored_keys


@pytest.mark.parametrize(
    "content",
    [picture()[:2000], picture()[:8] + bytes(99), picture("JPEG")[:1500], picture("GIF", frames=3)[:-900]],
    ids=["cut png", "only a signature", "cut jpeg", "cut in a later frame"],
)
def test_image_that_does_not_decode_is_quarantined(content, platform):
    attachment = scanned(content)
    assert (attachment.status, attachment.scan_status) == ("quarantined", "flagged")
    event = platform.get(f"history/attachment/{attachment.id}/").json()["results"][-2]
    assert (event["event_type"], event["payload"]["scan_status"]) == ("attachment.quarantined", "flagged")
    assert "damaged" in event["payload"]["reason"]


def test_small_image_with_damaged_pixels_is_quarantined():
    content = picture()
    start = content.index(b"IDAT") + 4
    assert scanned(content[:start] + bytes(8) + content[start + 8 :]).status == "quarantined"


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
@pytest.mark.parametrize(("limit", "value"), [("ANIMATION_FRAMES", 3), ("ANIMATION_PIXELS", 3 * 64 * 48)])
def test_animation_is_never_called_clean_after_only_some_frames(monkeypatch, kind, limit, value):
    monkeypatch.setattr(images, limit, value)
    assert scanned(picture(kind, frames=3)).status == "available"
    assert "too long to check" in scanned(picture(kind, frames=4)).reason


def test_scan_names_only_the_engines_that_ran():
    assert scanned().engines == ["blocklist", "pillow"]
    assert scanned(PDF).engines == ["blocklist"]


def test_blocked_hash_quarantines_stored_copies_and_later_ones(moderator):
    copy, other, original = scanned(owner="u2"), scanned(picture(seed=1)), quarantined()
    for _ in range(2):
        assert moderator.post(f"attachments/{original.id}/block-hash/").status_code == 200
    later = scanned(name="renamed.gif", owner="u3")
    assert [now(each).status for each in (copy, later, other)] == ["quarantined", "quarantined", "available"]
    assert count_events("attachment.hash_blocked") == 1

    services.unblock_hash(sha256=original.sha256)
    assert (scanned().status, now(later).status) == ("available", "quarantined")
    assert not drift()


def test_only_a_quarantined_files_hash_can_be_blocked(moderator):
    assert refusal(moderator.post(f"attachments/{scanned().id}/block-hash/"))[:2] == (409, "invalid_transition")


def test_clean_rescan_does_not_release(moderator):
    attachment = quarantined()
    assert moderator.post(f"attachments/{attachment.id}/rescan/").status_code == 202
    run_jobs()
    assert count_events("attachment.scanned") == 2
    assert (now(attachment).scan_status, now(attachment).status) == ("clean", "quarantined")


def test_rescan_quarantines_bytes_that_changed():
    attachment = scanned(b"some text")
    default_storage.delete(attachment.object_key)
    default_storage.save(attachment.object_key, ContentFile(b"other text"))
    services.rescan(attachment_id=attachment.id)
    run_jobs()
    assert now(attachment).status == "quarantined"


def test_only_a_moderator_with_a_reason_releases(api, moderator):
    path = f"attachments/{scanned(picture()[:2000]).id}/release/"
    for role in ("platform", "auditor", "operator", "privacy_officer"):
        assert refusal(api(role).post(path, {"reason": "Fine"}))[:2] == (403, "forbidden")
    for body in ({}, {"reason": "  "}):
        assert refusal(moderator.post(path, body)) == (400, "invalid", "reason")
    assert moderator.post(path, {"reason": "Fine"}).json()["status"] == "available"
    assert refusal(moderator.post(path, {"reason": "Fine"}))[:2] == (409, "invalid_transition")


def test_erased_members_held_file_is_released_and_the_reason_is_not_kept(moderator):
    path = f"attachments/{quarantined().id}/release/"
    erasure.close_member("u1", cause="test")
    assert refusal(moderator.post(path, {})) == (400, "invalid", "reason")
    released = moderator.post(path, {"reason": "About them"}).json()
    assert (released["status"], released["reason"]) == ("available", None)


def test_release_does_not_skip_the_scan(moderator):
    attachment = pending()
    assert moderator.post(f"attachments/{attachment.id}/quarantine/", {"reason": "?"}).json()["status"] == "quarantined"
    assert services.release(attachment_id=attachment.id, reason="Fine").status == "pending"
    run_jobs()
    assert now(attachment).status == "available"


def test_scan_that_ends_after_a_deletion_stores_and_records_nothing():
    attachment = pending()
    verdict = scanner.examine(attachment, clamd_address="")
    services.delete(attachment_id=attachment.id)
    run_jobs()
    scanner.conclude(attachment.id, verdict)
    assert (stored_keys(), count_events("attachment.scanned")) == (set(), 0)


def test_beat_picks_up_a_pending_file_that_has_no_job_once():
    attachment = pending()
    Job.objects.all().delete()
    tasks.pick_up()
    tasks.pick_up()
    assert Job.objects.count() == 1
    run_jobs()
    assert now(attachment).status == "available"


def test_file_that_keeps_killing_its_worker_is_quarantined_unscanned():
    attachment = pending()
    Job.objects.update(attempts=5, lease=uuid4())
    run_jobs()
    Job.objects.update(due_at=None)
    run_jobs()
    assert (now(attachment).status, now(attachment).engines) == ("quarantined", [])
