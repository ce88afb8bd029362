"""Nothing automatic destroys what an undecided case, report or appeal rests on."""

import pytest

from attachments import services as attachments
from attachments import tasks as attachment_tasks
from ledger.admin.links import url_of
from ledger.recorder import record
from moderation.content.models import Post
from moderation.models import Report
from privacy import tasks
from privacy.services import policies
from tests.support import uploads
from tests.support.background import run_jobs
from tests.support.database import count_events
from tests.support.facts import ago, fact, post
from tests.support.moderating import Desk, done, made
from tests.support.privacy import erased, hold, release, requested

pytestmark = pytest.mark.usefixtures("community")


@pytest.fixture
def desk():
    return Desk()


def tidy(*subjects):
    for subject in subjects:
        policies.draft(subject=subject, days=0)
        policies.activate(subject=subject)
    tasks.apply_retention_policies()
    attachment_tasks.pick_up()
    run_jobs()


def gone():
    return set(Post.objects.filter(body=None).values_list("id", flat=True))


@pytest.mark.parametrize("target", [("p1", "post"), ("t1", "thread"), ("u1", "user"), (None, "attachment")])
def test_policy_passes_over_what_an_open_case_rests_on_and_goes_on_afterwards(desk, api, target):
    report = desk.report("u3", target[0] or uploads.scanned(post_id="p1").id, target[1], reason="threat")
    record(fact("post.deleted", "p1"), fact("post.deleted", "p4"))
    policies.draft(subject="deleted_posts", days=0)
    preview = done(api("operator").get("privacy/policies/deleted_posts/preview/"))
    tidy("deleted_posts")
    assert gone() == {"p4"}
    assert (preview["due"], preview["disputed"]) == (1, 1)
    done(desk.resolve(report))
    tidy()
    assert gone() == {"p1", "p4"}


@pytest.mark.parametrize("against", ["hide", "dismissal", "suspension", "suspension in the case"])
def test_policies_pass_over_what_a_pending_appeal_rests_on(desk, against):
    report = desk.report("u2", details="He threatened me")
    if against == "dismissal":
        done(desk.resolve(report, "dismissed"))
        appeal = desk.appeal(report, "u2")
    elif against == "suspension in the case":
        done(desk.resolve(report, actions=["suspend"], reason="Threats"))
        appeal = desk.appeal(desk.read("suspensions/")[0])
    else:
        appeal = desk.appeal(desk.act() if against == "hide" else desk.suspend())
        done(desk.resolve(report))
    record(fact("post.deleted", "p1"))
    tidy("deleted_posts", "report_details")
    assert gone() == set()
    assert (Report.objects.get().details is None) == (against == "suspension")
    done(desk.judge(appeal, "upheld"))
    tidy()
    assert (gone(), Report.objects.get().details) == ({"p1"}, None)


def test_muted_reporters_report_keeps_nothing(desk):
    made(desk.ann.post("muted-reporters/", {"user_id": "u2", "reason": "Floods the queue"}))
    desk.report("u2")
    record(fact("post.deleted", "p1"))
    tidy("deleted_posts")
    assert gone() == {"p1"}


@pytest.mark.parametrize("reported", ["attachment", "post"])
def test_deleted_file_stays_for_whoever_judges_it_and_goes_afterwards(desk, api, admin_as, reported):
    file = uploads.scanned(post_id="p1")
    report = desk.report("u2", file.id if reported == "attachment" else "p1", reported)
    done(desk.platform.delete(f"attachments/{file.id}/"))
    tidy()
    path = f"attachments/{file.id}/content/"
    assert desk.ann.get(path).getvalue() == uploads.picture()
    assert count_events("attachment.opened") == 1
    assert [reader.get(path).status_code for reader in (desk.platform, api("privacy_officer"))] == [404, 404]
    assert f"/admin/files/{file.id}/" in admin_as("moderator").get(url_of(file)).text
    done(desk.resolve(report))
    tidy()
    assert (uploads.stored_keys(), desk.ann.get(path).status_code) == (set(), 404)


def test_quarantine_policy_passes_over_a_reported_file(desk):
    file = uploads.quarantined()
    desk.report("u2", file.id, "attachment")
    tidy("quarantined_files")
    assert not uploads.now(file).is_gone


def test_officer_reads_a_deleted_file_that_a_hold_keeps_and_moderators_do_not_learn_of_it(desk, api):
    file, officer = uploads.scanned(), api("privacy_officer")
    path = f"attachments/{file.id}/content/"
    assert officer.get(path).status_code == 403
    placed = hold("attachment", file.id)
    attachments.delete(attachment_id=file.id)
    tidy()
    assert (officer.get(path).getvalue(), desk.ann.get(path).status_code) == (uploads.picture(), 404)
    assert "hold" not in desk.ann.get(f"history/attachment/{file.id}/").text + desk.ann.get("jobs/").text
    assert count_events("attachment.opened_under_hold") == 1
    release(placed)
    assert officer.get(path).status_code == 404


def test_approved_erasure_goes_ahead_from_a_page_that_names_the_dispute(desk, admin_as):
    uploads.scanned(post_id="p1")
    desk.appeal(desk.act())
    desk.report("u2", "p3")
    page = admin_as("privacy_officer").get(f"{url_of(requested())[: -len('change/')]}do/approve/").text
    assert "A pending appeal" in page
    assert "Case on post p3" in page
    assert (erased().status, uploads.stored_keys()) == ("completed", set())


def test_deletion_dated_before_its_post_counts_from_the_post():
    record(post("today"), fact("post.deleted", "today", occurred_at="1970-01-01T00:00:00Z"))
    record(fact("post.deleted", "p1", occurred_at=ago(days=40)))
    policies.draft(subject="deleted_posts", days=30)
    policies.activate(subject="deleted_posts")
    tidy()
    assert gone() == {"p1"}
