from datetime import timedelta

from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from ledger import reading
from ledger.operations.bundles import tasks
from ledger.recorder import record
from moderation.content.models import Post
from tests.ledger.operations.backup.disasters import lose_everything, restore
from tests.support.background import run_jobs
from tests.support.bundles import checked, exported, key
from tests.support.database import start_afresh
from tests.support.facts import post
from tests.support.operations import back_up, sealed_events
from tests.support.s3 import unreachable_bucket

DO = "/admin/bundles/do"


def test_auditor_exports_by_a_job_whose_file_is_kept_for_a_day(admin_as, monkeypatch):
    auditor = admin_as("auditor")
    record(post(), post("p2"))
    assert "no post p9" in auditor.post(f"{DO}/export/", {"aggregates": "post p9"}).text
    page = auditor.post(f"{DO}/export/", {"aggregates": "\r\npost p1\r\n"}).url
    run_jobs()
    link = f"/admin/bundles/{page.split('/')[-3]}/download/"
    assert link in auditor.get(page).text
    tasks.remove_old_bundles()
    assert checked(auditor.get(link).getvalue())["events"] == 1
    assert "Export of chosen entities" in auditor.get("/admin/bundles/").text
    assert admin_as("operator").get(link).status_code == 403
    monkeypatch.setattr(tasks, "KEPT_FOR", timedelta())
    tasks.remove_old_bundles()
    assert auditor.get(link).status_code == auditor.get("/admin/bundles/x/download/").status_code == 404


def test_readable_export_is_the_owners_recorded_act_and_is_never_stored(admin_as):
    auditor, owner = admin_as("auditor"), admin_as("owner")
    assert [auditor.post(f"{DO}/{name}/").status_code for name in ("export-readable", "import")] == [403, 403]
    assert checked(owner.post(f"{DO}/export-readable/").getvalue())["readable"]
    (act,) = reading.opened([event for event in sealed_events() if event.event_type == "ledger.bundle_exported"])
    assert (act.stored.actor_id, act.payload["readable"]) == (owner.staff.id, True)
    assert not default_storage.exists(tasks.FOLDER)


def test_import_is_a_job_that_deletes_its_upload_however_it_ends(admin_as):
    record(post())
    bundle, source = exported(readable=True), key()
    start_afresh()
    owner = admin_as("owner")

    def outcome(content, verifier=source):
        fields = {"file": SimpleUploadedFile("b", content), "source": "old", "key": str(verifier)}
        response = owner.post(f"{DO}/import/", fields)
        run_jobs()
        return (owner.get(response.url) if response.status_code == 302 else response).text

    assert "This is not a bundle" in outcome(b"{}")
    assert "not an Ed25519 verifier key" in outcome(bundle, "/etc/passwd")
    assert "does not verify" in outcome(bundle[:-9])
    assert "Imported 1 new events" in outcome(bundle)
    assert Post.objects.get().body == "A body"
    assert default_storage.listdir(tasks.FOLDER) == ([], [])


def test_backup_leaves_out_a_bundle_that_waits_to_be_imported(admin_as, tmp_path):
    fields = {"file": SimpleUploadedFile("b", exported(readable=True)), "source": "old", "key": str(key())}
    admin_as("owner").post(f"{DO}/import/", fields)
    assert default_storage.listdir(tasks.FOLDER)[1]
    back_up(tmp_path / "backup")
    lose_everything()
    restore(tmp_path / "backup")
    assert not default_storage.exists(tasks.FOLDER)


def test_pages_say_that_the_storage_is_out_of_reach_and_work_once_it_is_back(admin_as):
    record(post())
    owner, bundle = admin_as("owner"), exported(readable=True)
    page = owner.post(f"{DO}/export/").url
    run_jobs()
    link = f"/admin/bundles/{page.split('/')[-3]}/download/"
    fields = {"file": SimpleUploadedFile("b", bundle), "source": "old", "key": str(key())}
    with unreachable_bucket():
        answers = [owner.get(page, HTTP_ACCEPT="text/html"), owner.get(link), owner.post(f"{DO}/import/", fields)]
    assert [(answer.status_code, "<h2" in answer.text) for answer in answers[:2]] == [(503, True), (503, False)]
    assert ["The file storage is full or out of reach" in answer.text for answer in answers] == [True] * 3
    assert checked(owner.get(link).getvalue())["events"]
