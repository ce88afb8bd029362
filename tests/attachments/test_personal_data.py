from datetime import timedelta
from io import BytesIO
from zipfile import ZipFile

from django.utils import timezone

from attachments import personal_data, services
from ledger import erasure, member_export, retention
from ledger.jobs import runner
from ledger.jobs.models import Job
from ledger.models import DataKey
from ledger.recorder import record
from tests.support.background import drift, run_jobs, verify, wait_for
from tests.support.database import count_events
from tests.support.facts import member
from tests.support.uploads import now, pending, picture, quarantined, scanned, send, stored_keys


def erase(member_id="u1"):
    key_ids = list(DataKey.objects.filter(owner=member_id).values_list("key_id", flat=True))
    return erasure.destroy_keys(key_ids, cause="test")


def test_erased_file_stops_being_served_at_once_and_then_its_bytes_go(moderator):
    others = scanned(owner="u2")
    theirs = [scanned(), quarantined(), services.delete(attachment_id=scanned().id, reason="Oops"), pending()]
    keys = erase()
    for attachment in map(now, theirs):
        assert (attachment.status, attachment.file_name, attachment.sha256, attachment.reason) == (
            "deleted",
            *[None] * 3,
        )
        assert moderator.get(f"attachments/{attachment.id}/content/").status_code == 404
    assert personal_data.bytes_remain(keys)

    run_jobs()
    assert stored_keys() == set(others.stored_files())
    assert not personal_data.bytes_remain(keys)
    assert not DataKey.objects.filter(owner="u1", erased_at=None).exists()
    assert not drift()
    assert verify()["ok"]


def test_blocked_hash_outlives_erasure():
    services.block_hash(attachment_id=quarantined().id)
    erase()
    assert scanned(owner="u2").status == "quarantined"


def test_repeat_of_an_erased_upload_confirms_no_guess(platform):
    send(platform, picture(), key="k")
    erase()
    answers = [send(platform, picture(seed=seed), key="k") for seed in (0, 1)]
    assert [answer.status_code for answer in answers] == [200, 200]
    assert answers[0].json() == answers[1].json()


def test_erased_members_held_files_can_still_be_scanned_quarantined_and_deleted():
    damaged, sound = pending(picture()[:2000]), pending()
    erasure.close_member("u1", cause="test")
    run_jobs()
    assert (now(damaged).status, now(sound).status) == ("quarantined", "available")
    assert services.quarantine(attachment_id=sound.id, reason="About them").reason is None
    assert services.delete(attachment_id=sound.id, reason="About them").status == "deleted"
    assert count_events("ledger.denied") == 0


def test_export_has_the_members_files_and_no_withheld_bytes():
    available, withheld, _, waiting = scanned(name="mine"), quarantined(), scanned(owner="u2"), pending()
    items = list(member_export.sections["attachments"].collect("u1"))
    assert [(item.fields["id"], item.file) for item in items] == [
        (available.id, (available.object_key, "mine.png")),
        (withheld.id, None),
        (waiting.id, None),
    ]


def test_retention_finds_quarantined_files_until_they_are_released_or_erased():
    expired = retention.policy_subjects["quarantined_files"].expired
    first, deleted, released, _, _ = quarantined(), quarantined(), quarantined(), quarantined(owner="u2"), scanned()
    services.delete(attachment_id=deleted.id)
    services.release(attachment_id=released.id, reason="Fine")
    erase("u2")
    assert list(expired(timezone.now(), "")) == [first.id, deleted.id]
    assert list(expired(timezone.now(), first.id)) == [deleted.id]
    assert list(expired(timezone.now() - timedelta(days=1), "")) == []


def test_members_export_and_deletion_requests_reach_their_files(api, platform):
    record(member("u1"))
    scanned(name="mine.png"), quarantined(picture(seed=1))
    export = platform.post("privacy/exports/", {"user_id": "u1"}).json()
    run_jobs()
    with ZipFile(BytesIO(platform.get(f"privacy/exports/{export['id']}/download/").getvalue())) as archive:
        assert [archive.read(name) for name in archive.namelist() if name.endswith(".png")] == [picture()]

    request = platform.post("privacy/deletions/", {"resource_type": "user", "resource_id": "u1"}).json()
    api("privacy_officer").post(f"privacy/deletions/{request['id']}/approve/", {})

    def completed():
        Job.objects.update(due_at=None)
        for job in Job.objects.filter(status__in=Job.OPEN):
            runner.run(job.id)
        return platform.get(f"privacy/deletions/{request['id']}/").json()["status"] == "completed"

    wait_for(completed)
    assert stored_keys() == set()
