from unittest import mock

import pytest

from privacy.deletions import previews
from privacy.models import Export, Policy
from tests.support.background import run_jobs
from tests.support.facts import ago
from tests.support.moderating import Desk, made
from tests.support.privacy import erased, exported, hold, requested

pytestmark = pytest.mark.usefixtures("community")


def test_preview_says_what_goes_and_what_a_hold_keeps(api, admin_as):
    placed, deletion = hold("post", "p1", "<b>Why</b>"), requested()
    preview = api("privacy_officer").get(f"privacy/deletions/{deletion.id}/preview/").json()
    assert (preview["erased"], preview["kept"]) == ({"user": 1, "thread": 1, "post": 1, "order": 1}, {"post": 1})
    assert [row["id"] for row in preview["holds"]] == [placed.id]
    page = admin_as("privacy_officer").get(f"/admin/privacy/deletion/{deletion.id}/change/").text
    assert "<tr><td>Posts</td><td>1</td><td><strong>1</strong></td></tr>" in page
    assert "&lt;b&gt;Why" in page


def test_officer_exports_and_downloads(admin_as):
    officer = admin_as("privacy_officer")
    assert (
        "no such member"
        in officer.post("/admin/privacy/export/do/request", {"user_id": "u9", "user_id_meant": "u9"}).text
    )
    assert "waits for one" in officer.post("/admin/privacy/export/do/request", {"user_id": "u1"}, follow=True).text
    run_jobs()
    assert officer.post(f"/admin/privacy/export/{Export.objects.get().id}/do/download/").getvalue().startswith(b"PK")
    assert "Completed" in officer.get("/admin/privacy/export/").text


def test_operator_sees_a_policys_preview_before_activating_it(admin_as):
    operator = admin_as("operator")
    page = operator.post("/admin/privacy/policy/do/draft", {"subject": "deleted_posts", "days": 30}, follow=True).text
    assert "With 30 days, 0 would go now" in page
    operator.post("/admin/privacy/policy/deleted_5Fposts/do/activate/", {"days": 30})
    assert Policy.objects.get().status == "active"
    assert "Deleted posts: erase after 30 days" in operator.get("/admin/privacy/policy/").text


def test_approve_page_computes_its_preview_once(admin_as):
    hold("post", "p1", starts_at=ago(days=-1))
    path, officer = f"/admin/privacy/deletion/{requested().id}/do/approve/", admin_as("privacy_officer")
    with mock.patch.object(previews, "preview", wraps=previews.preview) as preview:
        page = officer.get(path).text
    assert (preview.call_count, "<td>Posts</td><td>2</td>" in page, "confirmed_holds" in page) == (1, True, True)


def test_names_are_only_for_those_who_may_read_members(admin_as, monkeypatch):
    deletion, placed, export, officer = requested(), hold(), exported(), admin_as("privacy_officer")
    paths = [f"deletion/{deletion.id}/{tab}/" for tab in ("change", "history", "do/reject")]
    paths += [f"hold/{placed.id}/change/", f"export/{export.id}/change/", "deletion/?q=ADA", "hold/", "export/"]

    def naming():
        pages = {path: officer.get(f"/admin/privacy/{path}") for path in paths}
        assert {page.status_code for page in pages.values()} == {200}
        return [path for path, page in pages.items() if "ada (u1)" in page.text]

    def file_name():
        answer = officer.post(f"/admin/privacy/export/{export.id}/do/download/")
        answer.getvalue()
        return answer["Content-Disposition"].split('"')[1]

    assert (naming(), file_name()) == (paths, f"export-ada-u1-{export.created_at:%Y-%m-%d}.zip")
    account = type(officer.get("/admin/").wsgi_request.user._wrapped)
    has_perm = account.has_perm
    monkeypatch.setattr(account, "has_perm", lambda user, name, *_: "view_member" not in name and has_perm(user, name))
    assert (naming(), file_name()) == ([], f"export-u1-{export.created_at:%Y-%m-%d}.zip")
    assert deletion.id not in officer.get("/admin/privacy/deletion/?q=ada").text


def test_policy_preview_dates_each_report_and_describes_it_only_to_its_readers(api, admin_as):
    report = Desk().report()
    api("moderator").post(f"reports/{report['id']}/resolve/", {"resolution": "dismissed"})
    for role, may_read in (("privacy_officer", False), ("owner", True)):
        draft = {"subject": "report_details", "days": 0}
        page = admin_as(role).post("/admin/privacy/policy/do/draft", draft, follow=True).text
        assert ("Report, created " in page, "Report on post p1" in page) == (True, may_read)


def test_release_form_says_that_part_stays_under_another_hold(admin_as):
    placed, _ = hold(), hold("thread", "t1")
    erased()
    page = admin_as("privacy_officer").get(f"/admin/privacy/hold/{placed.id}/do/release/").text
    assert ("The rest stays under another hold" in page, "goes ahead at once" in page) == (True, False)


def test_export_says_that_an_erasure_removed_it(admin_as):
    path, officer = f"/admin/privacy/export/{exported().id}/change/", admin_as("privacy_officer")
    assert "<dt>Removed" not in officer.get(path).text
    erased("post", "p1")
    assert "because some of the member's data was erased" in officer.get(path).text


def test_members_own_mute_is_not_counted_as_a_reporter():
    made(Desk().ann.post("muted-reporters/", {"user_id": "u1", "reason": "Floods the queue"}))
    assert ("Record of being muted as a reporter", 1, 0) in previews.preview(requested()).rows
