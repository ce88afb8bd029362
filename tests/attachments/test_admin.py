import re
from random import Random

import pytest
from django.test import RequestFactory
from django.urls import reverse

from attachments import admin, demo
from attachments.models import Attachment
from ledger.admin import pages
from ledger.admin.links import entity_url, url_of
from ledger.recorder import record
from moderation.content import demo as community
from tests.support.accounts import staff_with
from tests.support.background import drift, run_jobs
from tests.support.facts import post
from tests.support.uploads import now, quarantined, scanned

MARKUP = "<img src=x onerror=alert(1)>"


def test_members_text_stays_text_on_every_page(admin_as):
    record(post("p1"))
    attachment, moderator = quarantined(name=f'"{MARKUP}', reason=MARKUP, post_id="p1"), admin_as("moderator")
    for url in ("/admin/quarantine/", "/admin/attachments/attachment/", url_of(attachment), entity_url("post", "p1")):
        text = moderator.get(url).text
        assert "&lt;img src=x" in text
        assert MARKUP not in text


def test_case_panel_shows_a_posts_files_or_the_reported_one():
    first, _ = scanned(name="first.png", post_id="p1"), scanned(name="second.png", post_id="p1")
    request = RequestFactory().get("/")
    request.user = staff_with("moderator")

    def names(*target):
        return set(re.findall(r"(\w+)\.png", "".join(pages.panels_for("case target", request, *target))))

    assert names("post", "p1") == {"first", "second"}
    assert names("attachment", first.id) == {"first"}
    assert names("user", "p1") == names("post", "p2") == set()


def test_gallery_pages_through_every_quarantined_file(admin_as, monkeypatch):
    monkeypatch.setattr(admin, "TILES", 2)
    ids, moderator = [quarantined().id for _ in range(3)], admin_as("moderator")
    first = moderator.get("/admin/quarantine/").context
    second = moderator.get("/admin/quarantine/", {"before": first["older"]}).context
    assert [tile["file"].id for tile in first["tiles"] + second["tiles"]] == ids[::-1]
    assert second["older"] is None


def test_auditor_sees_the_gallery_and_changes_nothing(admin_as):
    attachment, auditor = quarantined(), admin_as("auditor")
    assert auditor.get("/admin/quarantine/").context["tiles"][0]["buttons"] == []
    for command in admin.COMMANDS:
        url = entity_url("attachment", attachment.id, "command", command.name)
        assert auditor.post(url, {"reason": "Because"}).status_code == 403
    assert now(attachment).version == attachment.version
    assert admin_as("operator").get("/admin/quarantine/").status_code == 403


def test_demo_has_files_in_each_lasting_status():
    community.populate(Random(1))
    demo.populate(Random(1))
    run_jobs()
    assert {each.status for each in Attachment.objects.all()} == {"available", "quarantined", "deleted"}
    assert not drift()


@pytest.mark.parametrize(("asked", "followed"), [("/admin/quarantine/", True), ("//example.org/", False), ("x", False)])
def test_command_returns_only_to_a_page_of_this_site(admin_as, asked, followed):
    attachment = scanned()
    answer = admin_as("moderator").post(f"{entity_url('attachment', attachment.id, 'command', 'rescan')}?next={asked}")
    assert answer["Location"] == (asked if followed else url_of(attachment))


@pytest.mark.parametrize("target_type", ["post", "attachment"])
def test_reported_file_is_shown_on_its_case(admin_as, platform, moderator, target_type):
    record(post("p1"))
    attachment = scanned(post_id="p1")
    target = {"target_type": target_type, "target_id": "p1" if target_type == "post" else attachment.id}
    assert platform.post("reports/", target | {"reporter_id": "u2", "reason": "spam"}).status_code == 201
    (case,) = moderator.get("cases/").json()["results"]
    page = admin_as("moderator").get(reverse("admin:moderation_case", args=[case["id"]]))
    assert f"/admin/files/{attachment.id}/blurred/" in page.text
