from importlib import import_module

import pytest
from django.apps import apps
from django.db import transaction
from django.utils import timezone

from attachments import services, tasks
from attachments.storage import removal
from ledger.jobs.models import Job
from ledger.recorder import record
from ledger.runtime import file_storage
from tests.support import privacy
from tests.support.accounts import refusal
from tests.support.background import in_thread, run_jobs, wait_until_blocked
from tests.support.database import count_events, sql
from tests.support.facts import member, post, thread
from tests.support.uploads import now, picture, scanned, stored_bytes, stored_keys


def test_deleting_twice_records_once_and_spares_a_copy(platform, moderator):
    attachment, copy = scanned(), scanned()
    path = f"attachments/{attachment.id}/"
    assert [platform.delete(path).status_code for _ in range(2)] == [200, 200]
    run_jobs()
    assert count_events("attachment.deleted") == 1
    assert stored_keys() == set(copy.stored_files())
    assert refusal(moderator.post(f"{path}rescan/"))[:2] == (409, "invalid_transition")


def test_hold_keeps_a_deleted_files_bytes_until_it_ends(platform, held):
    attachment = scanned()
    held.add(attachment.id)
    services.delete(attachment_id=attachment.id)
    run_jobs()
    tasks.pick_up()
    assert not Job.objects.filter(status__in=Job.OPEN).exists()
    assert stored_bytes(attachment.object_key) == picture()
    assert platform.get(f"attachments/{attachment.id}/content/").status_code == 404

    held.clear()
    tasks.pick_up()
    run_jobs()
    assert (stored_keys(), now(attachment).stored, now(attachment).stored_files()) == (set(), False, [])


@pytest.mark.parametrize("covering", ["attachment", "user", "post", "thread"])
def test_real_hold_keeps_the_bytes_even_if_the_post_came_after_the_upload(api, covering):
    attachment, officer = scanned(post_id="p1"), api("privacy_officer")
    record(member("u1"), thread("t1", author="u2"), post("p1", author="u2", thread_id="t1"))
    resource_id = {"attachment": attachment.id, "user": "u1", "post": "p1", "thread": "t1"}[covering]
    hold = officer.post("privacy/holds/", {"resource_type": covering, "resource_id": resource_id, "reason": "Court"})
    services.delete(attachment_id=attachment.id)
    run_jobs()
    assert stored_bytes(attachment.object_key) == picture()

    officer.post(f"privacy/holds/{hold.json()['id']}/release/", {"reason": "Settled"})
    tasks.pick_up()
    run_jobs()
    assert stored_keys() == set()


def test_removal_waits_for_a_hold_that_is_being_placed(api):
    attachment, officer = scanned(post_id="p1"), api("privacy_officer")
    services.delete(attachment_id=attachment.id)
    with transaction.atomic():
        hold = officer.post("privacy/holds/", {"resource_type": "post", "resource_id": "p1", "reason": "Court"})
        assert hold.status_code == 201
        removing = in_thread(lambda: removal.remove_bytes(attachment_id=attachment.id))
        wait_until_blocked()
    removing.result()
    assert stored_bytes(attachment.object_key) == picture()


def test_operator_cannot_tell_a_held_files_removal_from_another(api, held):
    kept, gone = scanned(), scanned()
    held.add(kept.id)
    for attachment in (kept, gone):
        services.delete(attachment_id=attachment.id)
    run_jobs()
    jobs = [job for job in api("operator").get("jobs/").json()["results"] if job["kind"] == services.REMOVE]
    assert [(job["status"], job["result"]) for job in jobs] == [("completed", {"bytes": removal.OUTCOME})] * 2
    assert stored_keys() == set(kept.stored_files())


def test_released_files_go_without_a_second_job_though_one_fails(held, monkeypatch):
    stuck, *others = (scanned() for _ in range(3))
    for attachment in (stuck, *others):
        held.add(attachment.id)
        services.delete(attachment_id=attachment.id)
    run_jobs()
    held.clear()
    remove = file_storage.remove
    with monkeypatch.context() as patch:
        patch.setattr(file_storage, "remove", lambda *keys: 1 / 0 if stuck.object_key in keys else remove(*keys))
        tasks.pick_up()
    assert stored_keys() == set(stuck.stored_files())
    tasks.pick_up()
    assert (stored_keys(), Job.objects.filter(kind=services.REMOVE).count()) == (set(), 3)


def test_erasure_of_a_file_that_a_hold_kept_starts_no_second_job():
    attachment = scanned()
    placed = privacy.hold("attachment", attachment.id)
    services.delete(attachment_id=attachment.id)
    deletion = privacy.erased("attachment", attachment.id)
    privacy.release(placed)
    privacy.settled(deletion)
    tasks.pick_up()
    Job.objects.filter(status__in=Job.OPEN).update(due_at=timezone.now())
    assert privacy.settled(deletion).status == "completed"
    assert (stored_keys(), Job.objects.filter(kind=services.REMOVE).count()) == (set(), 1)


def test_upgrade_takes_the_word_of_a_hold_out_of_earlier_results():
    services.delete(attachment_id=scanned().id)
    removals = Job.objects.filter(kind=services.REMOVE)
    removals.update(result={"bytes": "kept until a retention hold ends"})
    import_module("privacy.migrations.0002_upgrade_from_0_1").reword(apps, None)
    assert removals.get().result == {"bytes": removal.OUTCOME}


def test_row_that_wrongly_says_deleted_removes_nothing():
    attachment = scanned()
    sql("UPDATE attachments_attachment SET status = 'deleted', deleted = true")
    tasks.pick_up()
    run_jobs()
    assert stored_bytes(attachment.object_key) == picture()
