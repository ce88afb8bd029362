from io import BytesIO
from urllib.parse import quote

import pytest
from django.test import Client
from PIL import Image, ImageStat

from ledger.admin.links import url_of
from ledger.recorder import record
from tests.support.accounts import refusal
from tests.support.database import count_events, sql
from tests.support.facts import post, thread
from tests.support.moderating import Desk
from tests.support.uploads import PDF, pending, picture, quarantined, scanned


def fetch(client, attachment):
    answer = client.get(f"attachments/{attachment.id}/content/")
    answer.body = answer.getvalue()
    return answer


@pytest.mark.parametrize(
    ("content", "name", "media_type", "disposition"),
    [
        (picture("JPEG"), "a.JPEG", "image/jpeg", 'inline; filename="a.JPEG"'),
        (picture(), "a.html", "image/png", 'inline; filename="a.html.png"'),
        (PDF, 'a"; b=\r\n.pdf', "application/pdf", 'attachment; filename="a\\"; b=.pdf"'),
        (b"<script>1</script>", "é.html", "text/plain", f"attachment; filename*=utf-8''{quote('é')}.html.txt"),
    ],
    ids=["jpeg", "png", "pdf", "text"],
)
def test_file_is_served_as_its_detected_type_and_cannot_run(platform, content, name, media_type, disposition):
    answer = fetch(platform, scanned(content, name))
    assert (answer.body, answer["Content-Type"], answer["Content-Disposition"]) == (content, media_type, disposition)
    assert answer["Content-Length"] == str(len(content))
    assert answer["X-Content-Type-Options"] == "nosniff"
    assert answer["Content-Security-Policy"] == "sandbox; default-src 'none'"
    assert "no-store" in answer["Cache-Control"]


def test_who_may_fetch_depends_on_role_and_status(api):
    files = scanned(), quarantined(), pending()
    expected = {
        "platform": [200, 403, 409],
        "auditor": [200, 403, 409],
        "moderator": [200, 200, 409],
        "privacy_officer": [403, 403, 403],
        "operator": [403, 403, 403],
    }
    clients = {role: api(role) for role in expected}
    assert {role: [fetch(clients[role], each).status_code for each in files] for role in expected} == expected
    assert Client().get(f"/api/v1/attachments/{files[0].id}/content/").status_code == 401
    assert Client().get(f"/admin/files/{files[0].id}/").status_code == 302


def test_opening_a_quarantined_file_is_recorded_for_staff_only(moderator, platform):
    attachment = quarantined()
    fetch(moderator, scanned())
    assert fetch(moderator, attachment).body == picture()
    path = f"history/attachment/{attachment.id}/"
    event = moderator.get(path).json()["results"][-1]
    assert (event["event_type"], event["actor_id"]) == ("attachment.opened", moderator.token.id)
    assert count_events("attachment.opened") == 1
    assert set(platform.get(path).json()["results"][-1]) == {"position", "audit_hash"}


def test_only_the_blurred_thumbnail_is_shown_unrecorded(admin_as):
    attachment, moderator, auditor = quarantined(), admin_as("moderator"), admin_as("auditor")

    def contrast(client, which):
        body = client.get(f"/admin/files/{attachment.id}/{which}/").getvalue()
        return ImageStat.Stat(Image.open(BytesIO(body)).convert("L")).stddev[0]

    blurred = contrast(auditor, "blurred")
    assert auditor.get(f"/admin/files/{attachment.id}/thumbnail/").status_code == 403
    assert count_events("attachment.opened") == 0
    assert contrast(moderator, "thumbnail") > 5 * blurred
    assert count_events("attachment.opened") == 1


def test_files_are_served_from_the_ledger_when_the_state_table_is_empty(platform, admin_as):
    available, withheld = scanned(), quarantined()
    sql("DELETE FROM attachments_attachment")
    assert [fetch(platform, each).status_code for each in (available, withheld)] == [200, 403]
    assert admin_as("moderator").get(url_of(withheld)).status_code == 200


def test_unknown_attachment_is_not_found(moderator):
    for answer in (
        moderator.get("attachments/none/"),
        moderator.get("attachments/none/content/"),
        moderator.delete("attachments/none/"),
        moderator.post(f"attachments/{'x' * 600}/rescan/"),
    ):
        assert refusal(answer)[:2] == (404, "not_found")


@pytest.mark.parametrize("target", [("p1", "post"), ("t1", "thread")])
def test_files_of_hidden_content_are_withheld_until_it_is_restored(target):
    record(thread(), post())
    desk, path = Desk(), f"attachments/{scanned(post_id='p1').id}/content/"
    action = desk.act("hide", *target)
    assert desk.platform.get(path).status_code == 403
    assert (desk.ann.get(path).getvalue(), count_events("attachment.opened")) == (picture(), 1)
    desk.reverse(action)
    assert desk.platform.get(path).getvalue() == picture()
