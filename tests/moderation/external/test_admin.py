from datetime import timedelta

from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from ledger.admin.links import entity_url, url_of
from ledger.jobs import runner
from ledger.jobs.models import Job
from moderation.external import tasks, uploads
from moderation.models import Action
from tests.moderation.external.test_recording import TEXT, send
from tests.support.background import run_jobs
from tests.support.moderating import made
from tests.support.s3 import unreachable_bucket

CSV = "external_id,action,target_type,target_id,decided_at,reason\n1,warn,user,u1,2019-01-01,Sold snake oil\n"


def previewed(client, content):
    page = client.post("/admin/past-decisions/", {"file": SimpleUploadedFile("bans.csv", content.encode())}).url
    run_jobs()
    return Job.objects.latest("id"), client.get(page).text


def stored():
    return default_storage.listdir(uploads.FOLDER)[1]


def test_upload_is_encrypted_and_goes_once_it_is_imported(admin_as):
    owner = admin_as("owner")
    job, page = previewed(owner, CSV + "2,warn,user,u1,01/02/2019,Sold snake oil\n" + "\n" * 2**20)
    assert "Set “Date order” to" in page
    with default_storage.open(job.params["upload"]) as file:
        assert b"snake" not in file.read()
    assert ("Import 1 decision" in page, "file is kept" in page, Action.objects.exists()) == (True, True, False)
    owner.post(f"/admin/past-decisions/{job.id}/import/")
    page = owner.get(url_of(job)).text
    assert ("Import 1 decision" in page, "file is kept" in page, "the file's import" in page) == (False, False, True)
    run_jobs()
    assert (Action.objects.get().reason, stored()) == ("Sold snake oil", [])
    assert "snake" not in str(list(Job.objects.values()))
    assert "Upload it again" in owner.post(f"/admin/past-decisions/{job.id}/import/").text


def test_upload_that_is_unreadable_or_abandoned_is_removed(admin_as, monkeypatch):
    owner = admin_as("owner")
    assert ("no column action" in previewed(owner, CSV.replace("action", "what"))[1], stored()) == (True, [])
    job, _ = previewed(owner, CSV)
    tasks.remove_old_uploads()
    assert len(stored()) == 1
    monkeypatch.setattr(uploads, "KEPT_FOR", timedelta(0))
    tasks.remove_old_uploads()
    page = owner.get(url_of(job)).text
    assert (stored(), "Import 1 decision" in page, "no longer has the file" in page) == ([], False, True)


def test_preview_warns_of_nobodys_text_and_a_second_upload_names_the_member(admin_as):
    owner, nobodys = admin_as("owner"), CSV.replace("user,u1", "post,p9")
    for content in (nobodys, nobodys.replace("reason", "reason,user_id").replace("oil", "oil,u2")):
        job, page = previewed(owner, content)
        assert ("no erasure reaches" in page, "Import 1 decision" in page) == (content == nobodys, True)
        owner.post(f"/admin/past-decisions/{job.id}/import/")
        run_jobs()
    assert Action.objects.get().user_id == "u2"


def test_every_page_that_shows_one_says_that_it_was_decided_elsewhere(desk, admin_as):
    told = [("suspend", "u1"), ("unsuspend", "u1"), ("hide", "p1"), ("warn", "p1"), ("hide", "p9"), ("warn", "p9")]
    decisions = [made(send(desk, *each, 2015, **TEXT)) for each in told]
    cases = [desk.report()["case_id"], desk.report(target="u1", target_type="user")["case_id"]]
    moderator = admin_as("moderator")
    for url in [
        *(entity_url(one["decision_type"], one["id"]) for one in decisions),
        *(f"/admin/moderation/queue/{case_id}/" for case_id in cases),
        *(f"/admin/moderation/{path}" for path in ("record/u1/", "action/?decided=elsewhere", "suspension/")),
        entity_url("post", "p1"),
        entity_url("user", "u1"),
    ]:
        page = moderator.get(url).text
        assert ("decided elsewhere" in page.lower(), "as the member gets it" in page) == (True, False), url


def test_upload_forms_have_a_box_of_their_own_for_the_files_name(admin_as):
    owner = admin_as("owner")
    for path in ("past-decisions/", "bundles/do/import/"):
        assert 'aria-label="Choose file to upload"' in owner.get(f"/admin/{path}").text


def test_pages_say_that_the_storage_is_out_of_reach_and_an_import_waits_for_it(admin_as):
    owner = admin_as("owner")
    job, _ = previewed(owner, CSV)
    start, again = f"/admin/past-decisions/{job.id}/import/", {"file": SimpleUploadedFile("bans.csv", CSV.encode())}
    with unreachable_bucket():
        answers = [owner.get(url_of(job)), owner.post(start), owner.post("/admin/past-decisions/", again)]
    assert ["The file storage is full or out of reach" in answer.text for answer in answers] == [True] * 3
    owner.post(start)
    importing = Job.objects.filter(kind=tasks.IMPORT)
    with unreachable_bucket():
        for _ in range(runner.ATTEMPTS + 1):
            runner.run(importing.get().id)
            importing.update(due_at=None)
    run_jobs()
    assert Action.objects.get().reason == "Sold snake oil"
