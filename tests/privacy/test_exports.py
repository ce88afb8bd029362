import json
import tracemalloc
from hashlib import sha256
from io import BytesIO
from itertools import islice
from zipfile import ZipFile

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from ledger import member_export
from ledger.errors import Invalid
from ledger.jobs.models import Job
from ledger.member_export import Item, Section
from ledger.recorder import record
from ledger.runtime import conf
from ledger.store import event_store
from privacy import tasks
from privacy.exports import export_files
from privacy.models import Export
from privacy.services import exports
from tests.support.accounts import refusal
from tests.support.background import drift, in_thread, run_jobs
from tests.support.database import count_events, tamper
from tests.support.facts import fact, order, post
from tests.support.operations import archive_all
from tests.support.privacy import contents, erased, exported, hold

pytestmark = pytest.mark.usefixtures("community")
PATH = "privacy/exports/"


@pytest.fixture
def add_section(monkeypatch):
    return lambda collect: monkeypatch.setitem(member_export.sections, "extra", Section("Extra", collect))


def stored_zips():
    return list(conf.home().glob("files/exports/*/*"))


def test_export_holds_the_members_data_and_nobody_elses():
    record(fact("user.updated", "u1", {"username": "ada2", "email": "ada@example.org"}))
    files = contents(exported())
    assert [(row["username"], row.get("email")) for row in files["data/profile.json"]] == [
        ("ada", None),
        ("ada2", "ada@example.org"),
    ]
    assert [(row["post_id"], row["revision"], row["body"]) for row in files["data/posts.json"]] == [
        ("p1", 1, "Ada's first"),
        ("p1", 2, "Ada's first, tidied"),
        ("p3", 1, "Ada's reply"),
    ]
    assert [row["title"] for row in files["data/threads.json"]] == ["Ada's thread"]
    assert [row["payload"] for row in files["data/events.json"]] == [{"street": "Ada's street"}]
    assert [row["metadata"] for row in files["data/metadata.json"]] == [{"ip": "ada-at-home"}]
    assert not [word for word in ("Bo's", "Bo&", "bo-at", '"u2"', "'u2'") if word in str(files)]


def test_editors_export_has_their_metadata_and_not_the_authors_text():
    files = contents(exported("u2"))
    assert [row["metadata"] for row in files["data/metadata.json"]] == [{"ip": "bo-at-work"}]
    assert "Ada" not in str(files)


def test_export_reads_only_the_members_part_of_a_shared_aggregate_archived_or_not(monkeypatch):
    def visit(numbers):
        record(*(order("site", {"n": n}, subject_id=f"v{n % 3}", metadata={"ip": n}) for n in numbers))
        record(order("site", {"n": -1}, subject_id="v1", actor_id="v0", metadata={"ip": "acting"}))

    for start in (0, 60):
        visit(range(start, start + 60))
        archive_all()
    visit(range(120, 180))
    monkeypatch.setattr(event_store, "_in_spans", lambda spans: pytest.fail("It read a whole chain."))
    found = {
        name: [item.fields for item in member_export.sections[name].collect("v0")] for name in ("events", "metadata")
    }
    assert [row["payload"]["n"] for row in found["events"]] == list(range(0, 180, 3))
    assert [row["metadata"]["ip"] for row in found["metadata"]] == ["acting"] * 3 + list(range(0, 180, 3))


@pytest.mark.parametrize("pages_before", [1, 2])
def test_event_that_is_archived_during_an_export_is_in_it_once(pages_before):
    archive_all()
    record(*(order("site", {"n": n}, subject_id="u1") for n in range(40)))
    pages = event_store.naming("subject_id", "u1")
    seen = [*islice(pages, pages_before)]
    in_thread(archive_all).result()
    event_ids = [event.event_id for page in (*seen, *pages) for event in page]
    assert len(event_ids) == len(set(event_ids)) == 41


def test_download_is_permitted_recorded_and_matches_its_manifest(api):
    platform = api("platform")
    started = platform.post(PATH, {"user_id": "u1"})
    assert (started.status_code, started.json()["status"]) == (202, "pending")
    path = f"{PATH}{started.json()['id']}/download/"
    assert refusal(platform.get(path))[:2] == (409, "invalid_transition")
    run_jobs()
    assert refusal(api("moderator").get(path))[0] == 403

    with ZipFile(BytesIO(platform.get(path).getvalue())) as archive:
        listed = {entry["path"]: entry["sha256"] for entry in json.loads(archive.read("manifest.json"))["files"]}
        found = {name: sha256(archive.read(name)).hexdigest() for name in archive.namelist() if name != "manifest.json"}
    assert listed == found
    history = platform.get(f"history/privacy.export/{started.json()['id']}/").json()["results"]
    assert (history[-1]["event_type"], history[-1]["actor_id"]) == ("privacy.export_downloaded", platform.token.id)
    assert not drift()


def test_text_stays_text_and_file_names_stay_inside(add_section):
    record(post("p9", "<script>alert(1)</script> <!-- sections -->", "u1"))
    key = default_storage.save("generated/file", ContentFile(b"bytes"))
    add_section(lambda member_id: [Item({}, (key, name)) for name in ("../../x.png", "..\\..\\x.png", "")])
    files = contents(exported())
    assert b"<script>" not in files["index.html"]
    assert b"&lt;script&gt;alert(1)" in files["index.html"]
    assert {row["file"]: files[row["file"]] for row in files["data/extra.json"]} == dict.fromkeys(
        ("files/1-x.png", "files/2-x.png", "files/3-file"), b"bytes"
    )


def test_export_expires_after_seven_days_with_or_without_a_worker(api, days_pass):
    path, officer = f"{PATH}{exported().id}/", api("privacy_officer")
    days_pass(6)
    tasks.tend_exports()
    assert officer.get(f"{path}download/").getvalue().startswith(b"PK")
    days_pass(7)
    assert (officer.get(path).json()["status"], refusal(officer.get(f"{path}download/"))[0]) == ("expired", 404)
    assert [len(officer.get(PATH, status=status).json()["results"]) for status in ("completed", "expired")] == [0, 1]
    tasks.tend_exports()
    assert (stored_zips(), count_events("privacy.export_expired")) == ([], 1)


def test_failed_export_says_so_and_leaves_no_file(api, add_section):
    def broken(member_id):
        yield Item({"a": 1})
        raise Invalid

    add_section(broken)
    export = exported()
    assert (export.status, stored_zips()) == ("failed", [])
    assert refusal(api("owner").get(f"{PATH}{export.id}/download/"))[0] == 409


@pytest.mark.parametrize("resource", [("user", "u1"), ("post", "p3")])
def test_erasure_removes_earlier_exports_of_that_member_only(resource):
    ours, theirs = exported("u1"), exported("u2")
    erased(*resource)
    assert dict(Export.objects.values_list("id", "status")) == {ours.id: "expired", theirs.id: "completed"}
    assert [path.name for path in stored_zips()] == [export_files.key_of(theirs).rpartition("/")[2]]


def test_erasure_finds_exports_while_their_table_is_empty():
    exported()
    tamper("DELETE FROM privacy_export")
    erased()
    assert stored_zips() == []


def test_export_that_an_erasure_overtakes_starts_again(add_section):
    hold("post", "p1")
    overtaken = []

    def erase_meanwhile(member_id):
        if not overtaken:
            overtaken.append(in_thread(erased).result())
        return []

    add_section(erase_meanwhile)
    bodies = [row["body"] for row in contents(exported())["data/posts.json"]]
    assert bodies == ["Ada's first", "Ada's first, tidied", None]


def test_pending_export_with_no_job_is_carried_on():
    exports.request_export(user_id="u1")
    Job.objects.all().delete()
    tasks.tend_exports()
    tasks.tend_exports()
    run_jobs()
    assert (Export.objects.get().status, Job.objects.filter(kind=exports.EXPORT_JOB).count()) == ("completed", 1)


def test_large_export_is_written_in_flat_memory(add_section):
    exported()
    add_section(lambda member_id: (Item({"text": f"{n:020}" * 5000}) for n in range(400)))
    tracemalloc.start()
    export = exported()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert export.status == "completed"
    assert peak < 8 * 2**20


def test_exports_work_in_s3(s3):
    assert contents(exported())["data/threads.json"][0]["title"] == "Ada's thread"
    erased()
    assert list(s3.objects.all()) == []
