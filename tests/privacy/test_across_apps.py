"""Erasure, holds, policies and exports on what the other apps keep."""

import pytest

from ledger import reading, registry, retention
from ledger.errors import InvalidTransition
from ledger.identity import services as identity
from ledger.identity.models import Staff
from ledger.models import DataKey
from moderation.models import Action, Report
from privacy.services import policies
from tests.support import uploads
from tests.support.accounts import as_operator, staff_with
from tests.support.background import run_jobs, verify
from tests.support.database import tamper
from tests.support.operations import archive_all
from tests.support.privacy import contents, erased, exported, hold, release, requested, settled

pytestmark = pytest.mark.usefixtures("community")


def report(client, post_id, reporter_id, details):
    body = {"target_type": "post", "target_id": post_id, "reporter_id": reporter_id, "reason": "spam"}
    return client.post("reports/", body | {"details": details}).json()["id"]


def hide(client, post_id, reason):
    body = {"action": "hide", "target_type": "post", "target_id": post_id, "reason": reason}
    return client.post("/api/v1/actions/", body, content_type="application/json").json()["id"]


@pytest.mark.parametrize("resource", [("thread", "t1"), ("post", "p1")])
def test_hold_keeps_the_files_of_what_it_covers(resource):
    kept, lost = uploads.scanned(post_id="p1"), uploads.scanned(uploads.picture(seed=1), post_id="p3")
    placed = hold(*resource)
    deletion = erased()
    assert kept.object_key in uploads.stored_keys()
    assert lost.object_key not in uploads.stored_keys()
    release(placed)
    assert (settled(deletion).status, uploads.stored_keys()) == ("completed", set())


def test_attachment_is_erased_alone():
    gone, other = uploads.scanned(), uploads.scanned(uploads.picture(seed=1))
    assert erased("attachment", gone.id).status == "completed"
    assert uploads.stored_keys() == set(uploads.now(other).stored_files())


def test_export_has_their_files_reports_decisions_and_appeals_but_not_who_reported_them(api, admin_as):
    platform, attachment = api("platform"), uploads.scanned(post_id="p1")
    report(platform, "p2", "u1", "Ada complains")
    report(platform, "p1", "u2", "Bo complains")
    decision_id = hide(admin_as("moderator"), "p1", "Off topic")
    platform.post("appeals/", {"decision_id": decision_id, "appellant_id": "u1", "statement": "It was not"})
    files = contents(exported())
    assert files["files/1-photo.png"] == uploads.stored_bytes(attachment.object_key)
    assert [row["details"] for row in files["data/reports.json"]] == ["Ada complains"]
    assert "Off topic" in str(files["data/decisions.json"])
    assert [row["statement"] for row in files["data/appeals.json"]] == ["It was not"]
    text = str({name: data for name, data in files.items() if not name.startswith("files/")})
    assert not [word for word in ("Bo complains", "'u2'") if word in text]


def test_preview_lists_open_cases_and_other_peoples_reports_stay(api, admin_as):
    report_id = report(api("platform"), "p1", "u2", "Bo complains")
    page = admin_as("owner").get(f"/admin/privacy/deletion/{requested().id}/change/").text
    assert Report.objects.get().case_id.replace("_", "_5F") in page
    erased()
    assert Report.objects.get(id=report_id).details == "Bo complains"


def test_erased_moderators_decisions_stay_under_their_id(admin_as):
    staff_with("owner")
    moderator = admin_as("moderator")
    decision_id = hide(moderator, "p1", "Off topic")
    with as_operator():
        identity.deactivate_staff(staff_id=moderator.staff.id)
    assert erased("staff", moderator.staff.id).status == "completed"
    assert Staff.objects.get(id=moderator.staff.id).username is None
    decision = next(reading.history("moderation_action", decision_id))
    assert (decision.stored.actor_id, decision.payload["reason"]) == (moderator.staff.id, "Off topic")


def test_policies_erase_resolved_reports_and_quarantined_files(api):
    platform = api("platform")
    resolved, still_open = report(platform, "p1", "u2", "Old news"), report(platform, "p3", "u2", "Fresh")
    api("moderator").post(f"reports/{resolved}/resolve/", {"resolution": "dismissed"})
    uploads.quarantined()
    for subject in ("report_details", "quarantined_files"):
        policies.draft(subject=subject, days=0)
        policies.activate(subject=subject)
    run_jobs()
    assert dict(Report.objects.values_list("id", "details")) == {resolved: None, still_open: "Fresh"}
    assert uploads.stored_keys() == set()


def test_archived_events_are_exported_held_and_erased():
    placed = hold("post", "p3")
    run_jobs()
    archive_all()
    assert len(contents(exported())["data/posts.json"]) == 3
    deletion = erased()
    assert deletion.status == "held"
    release(placed)
    assert settled(deletion).status == "completed"
    assert next(reading.history("order", "o1")).payload is None
    assert verify()["ok"]


@pytest.mark.parametrize("resource", [("post", "p1"), ("thread", "t1")])
def test_hold_keeps_reports_about_it_from_a_policy_but_does_not_delay_the_reporter(api, resource):
    report_id = report(api("platform"), "p1", "u3", "Evidence")
    api("moderator").post(f"reports/{report_id}/resolve/", {"resolution": "dismissed"})
    hold(*resource)
    policies.draft(subject="report_details", days=0)
    policies.activate(subject="report_details")
    run_jobs()
    assert Report.objects.get().details == "Evidence"
    assert retention.held_keys(list(DataKey.objects.filter(owner="u3")))
    assert (erased("user", "u3").status, Report.objects.get().details) == ("completed", None)


def test_hold_on_the_reporter_keeps_their_report(api):
    report(api("platform"), "p1", "u3", "Evidence")
    hold("user", "u3")
    assert (erased("user", "u3").status, Report.objects.get().details) == ("held", "Evidence")


def test_export_is_whole_while_the_state_tables_are_empty(api, admin_as):
    platform = api("platform")
    uploads.scanned(post_id="p1")
    report(platform, "p2", "u1", "Ada complains")
    decision_id = hide(admin_as("moderator"), "p1", "Off topic")
    platform.post("appeals/", {"decision_id": decision_id, "appellant_id": "u1", "statement": "It was not"})
    whole = contents(exported())
    tables = [model._meta.db_table for name, model in registry.models().items() if not name.startswith("identity.")]
    tamper("; ".join(f"DELETE FROM {table}" for table in tables))
    again = contents(exported())
    for files in (whole, again):
        del files["manifest.json"], files["index.html"]
        # The later proof leads to a later checkpoint.
        del files[path := f"proofs/proof-{decision_id}.json"]["checkpoint"], files[path]["hashes"]
    assert again == whole


def test_preview_and_certificate_say_that_a_posts_attachments_stay(api, admin_as):
    attachment, deletion, officer = uploads.scanned(post_id="p1"), requested("post", "p1"), admin_as("privacy_officer")
    assert "attachments stay" in api("privacy_officer").get(f"privacy/deletions/{deletion.id}/preview/").json()["scope"]
    assert attachment.id in officer.get(f"/admin/privacy/deletion/{deletion.id}/change/").text
    erased("post", "p1")
    assert attachment.object_key in uploads.stored_keys()
    assert "attachments stay" in officer.get(f"/admin/privacy/certificates/{deletion.id}/").text


def test_erased_post_can_be_held_for_as_long_as_it_has_attachments():
    attachment = uploads.scanned(post_id="p1")
    erased("post", "p1")
    placed = hold("post", "p1")
    deletion = erased("attachment", attachment.id)
    assert (deletion.status, attachment.object_key in uploads.stored_keys()) == ("held", True)
    release(placed)
    assert settled(deletion).status == "completed"
    with pytest.raises(InvalidTransition):
        hold("post", "p1")


def test_policy_says_that_the_decision_to_quarantine_keeps_its_reason(api):
    api("moderator").post(f"attachments/{uploads.scanned().id}/quarantine/", {"reason": "Gore"})
    policies.draft(subject="quarantined_files", days=0)
    policies.activate(subject="quarantined_files")
    run_jobs()
    assert (uploads.stored_keys(), Action.objects.get().reason) == (set(), "Gore")
    assert "each decision about it, with its reason" in retention.policy_subjects["quarantined_files"].scope


def test_officer_names_a_staff_account_and_the_platform_learns_no_names(api):
    staff, officer, platform = staff_with("moderator"), api("privacy_officer"), api("platform")
    about = {"resource_type": "staff", "resource_id": staff.username.upper()}
    assert officer.post("privacy/holds/", about | {"reason": "Court"}).json()["resource_id"] == staff.id
    for name in (staff.username, "nobody"):
        assert platform.post("privacy/deletions/", about | {"resource_id": name}).status_code == 403
    with as_operator():
        identity.deactivate_staff(staff_id=staff.id)
    assert officer.post("privacy/deletions/", about).json()["resource_id"] == staff.id
