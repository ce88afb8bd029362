import pytest

from privacy.models import Export, Policy
from tests.support.background import run_jobs
from tests.support.privacy import hold, requested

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
    assert "Older than the policy allows" in page
    assert "Kept by holds" not in page
    operator.post("/admin/privacy/policy/deleted_5Fposts/do/activate/", {"days": 30})
    assert Policy.objects.get().status == "active"
    assert "Deleted posts: erase after 30 days" in operator.get("/admin/privacy/policy/").text
