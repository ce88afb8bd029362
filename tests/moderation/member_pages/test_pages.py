"""The decision's page, and the member's own."""

import re
from datetime import timedelta
from html import unescape
from io import BytesIO
from unittest.mock import Mock, patch
from zipfile import ZipFile

import pytest
from django.core.files.storage import default_storage
from django.test import Client
from django.utils import timezone

from ledger.errors import Misconfigured
from ledger.recorder import record
from ledger.runtime import context
from moderation.member_pages import contents
from moderation.models import Action, Appeal
from moderation.services import rules
from privacy.models import Deletion, Export
from tests.support import privacy
from tests.support.accounts import refusal
from tests.support.background import run_jobs
from tests.support.database import count_events
from tests.support.facts import edit, merge
from tests.support.members import located, notice, own_page, page_url, profile, read, words
from tests.support.moderating import done


def test_page_gives_the_reasons_as_they_were_and_nothing_of_the_reporter(desk):
    rules.save(id="ads", title="No adverts", text="Sell nothing here.")
    record(located())
    report = desk.report("the-reporter", details="I live next door")
    done(desk.resolve(report, actions=["hide"], rule="ads", reason="<b>Gift</b> cards"))
    rules.save(id="ads", title="No adverts", text="Reworded")
    record(edit())
    before = count_events()
    response = Client().get(page_url(desk, desk.read("actions/")[0]))
    page = words(response)
    for part in ("Your post was hidden", "no questions asked", "<b>Gift</b> cards", "Sell nothing here.", "No end"):
        assert part in page
    assert all(part in page for part in ("all countries", "A person took", "Through a report", "out-of-court"))
    secrets = ("the-reporter", "next door", "Reworded", "An edited body", report["id"], report["case_id"])
    assert not [secret for secret in secrets if secret in response.text]
    assert (response["Referrer-Policy"], "no-store" in response["Cache-Control"]) == ("no-referrer", True)
    assert (count_events(), dict(response.cookies)) == (before, {})


def test_page_quotes_no_private_text(desk):
    record(located(private=True))
    assert "no questions asked" not in read(page_url(desk, desk.act()))


def test_member_appeals_once_and_reads_the_answer(desk):
    url, client = page_url(desk, desk.suspend()), Client(enforce_csrf_checks=True)
    assert client.post(url, {"statement": " "}).status_code == 400
    assert [client.post(url, {"statement": "A joke"}).status_code for _ in range(2)] == [302, 302]
    late = client.post(url, {"statement": "Other words"})
    assert (late.status_code, "Other words" in late.text, Appeal.objects.get().appellant_id) == (400, True, "u1")
    done(desk.judge(desk.read("appeals/")[0]))
    assert all(part in read(url) for part in ("No longer in force", "Your appeal succeeded", "Reviewed"))


def test_link_opens_one_page_until_it_is_replaced_or_its_member_is_erased(desk, api):
    hide, other, client = desk.act(), desk.act("warn"), Client()
    url = page_url(desk, hide)
    wrong = [url[:-1], url + "é", url.replace(hide["id"], other["id"]), own_page(desk).replace("member", "decision")]
    wrong += [url.replace("/decision/", path) for path in ("/member/", "/report/")]
    assert {client.get(each).status_code for each in wrong} == {404}
    assert {done(api(role).get(f"statements/{hide['id']}/"))["page_url"] for role in ("moderator", "auditor")} == {None}
    assert done(desk.ann.post("page-links/", {"decision_id": hide["id"]}))["page_url"] is None
    new = done(desk.platform.post("page-links/", {"decision_id": hide["id"]}))["page_url"]
    assert (client.get(url).status_code, client.get(new).status_code, page_url(desk, hide)) == (404, 200, new)
    assert refusal(desk.platform.post("page-links/", {"decision_id": "p1"})) == (404, "not_found", "decision_id")
    own = own_page(desk)
    privacy.erased()
    assert (client.get(new).status_code, client.get(own).status_code, page_url(desk, hide)) == (404, 404, None)
    assert desk.platform.post("member-links/", {"user_id": "u1"}).status_code == 409


def test_link_outlives_djangos_secret_key_and_stays_out_of_the_log(desk, settings, monkeypatch, caplog):
    url = page_url(desk, desk.act())
    settings.SECRET_KEY = "as after a restore"
    assert "was hidden" in read(url)
    monkeypatch.setattr(contents, "of_decision", lambda decision: 1 / 0)
    assert Client(raise_request_exception=False).get(url).status_code == 500
    assert "/decision/" in caplog.text
    assert url[-40:] not in caplog.text


def test_moderator_is_warned_of_a_reason_that_names_a_reporter(desk, admin_as):
    record(located())
    case_id, moderator = notice(desk)["case_id"], admin_as("moderator")
    desk.report("u2")
    case = desk.read(f"cases/{case_id}/")
    form = {"choice": "hide", "expected_version": case["version"], "expected_target_version": 2}
    decide = f"/admin/moderation/queue/{case_id}/decide/"
    for path in (decide, "/admin/moderation/act/warn/post/p1/", "/admin/moderation/suspend/u1/"):
        for reason in ("As QUIST says, no", "@name-of-u2 told us"):
            sent = form | {"reason": reason, "rule": "general", "valid_to": "7"}
            assert "may name a reporter" in words(moderator.post(path, sent))
    assert not Action.objects.exists()
    assert moderator.post(decide, form | {"reason": "Nora told us", "despite_warning": "on"}).status_code == 302
    action = Action.objects.get()
    assert "may name a reporter" in words(moderator.get(f"/admin/moderation/action/{action.id}/change/"))
    judge = f"/admin/moderation/appeal/{desk.appeal({'id': action.id})['id']}/do/decide/"
    second = admin_as("moderator")
    assert "may name a reporter" in words(second.post(judge, {"outcome": "upheld", "reason": "Ask u2"}))
    assert second.post(judge, {"outcome": "upheld", "reason": "name-of-u1, a panorama"}).status_code == 302


def test_own_page_lists_a_merged_members_things_and_lasts_15_minutes(desk, monkeypatch):
    desk.appeal(desk.act())
    desk.report("u1", "p2")
    desk.suspend("u3")
    desk.act("warn")
    record(merge("u1", "u9"))
    url, client = own_page(desk, "u9"), Client()
    page = client.get(url)
    assert all(part in words(page) for part in ("Your post was hidden", "is waiting for a moderator", "Post p2"))
    assert "suspended" not in words(page)
    linked = [unescape(link) for link in re.findall(r'href="(/[^"#]*)', page.text)]
    assert [client.get(link).status_code for link in linked] == [200] * 4
    # A report's lasting link must not lead to the member's export.
    assert client.post(linked[-1], {"do": "export"}).status_code == 400
    monkeypatch.setattr(contents, "ROWS", 1)
    assert "You received a warning" not in read(f"{url}&decisions={Action.objects.latest('id').id}")
    assert "Older decisions" in read(url)
    with context.as_of(timezone.now() + timedelta(minutes=15)):
        assert "lasts 15 minutes" in words(client.post(url, {"do": "export"}))
    assert not Export.objects.exists()


@pytest.mark.parametrize("trouble", [Misconfigured("Correct AWS_ACCESS_KEY_ID."), ConnectionError()])
def test_download_with_no_storage_asks_the_member_to_come_back(desk, trouble):
    url, client = own_page(desk), Client()
    client.post(url, {"do": "export"})
    run_jobs()
    with patch.object(default_storage, "open", return_value=Mock(seek=Mock(side_effect=trouble))):
        answer = client.post(url, {"do": "download"})
    assert (answer.status_code, "Try again later" in answer.text, "AWS" in answer.text) == (503, True, False)
    assert Export.objects.get().downloads == 0


def test_member_asks_for_an_export_and_for_erasure_and_learns_of_no_hold(desk):
    url, client = own_page(desk), Client()
    assert client.post(url, {"do": "download"}).status_code == 404
    assert [client.post(url, {"do": "export"}).status_code for _ in range(2)] == [302, 302]
    assert ("is being made" in read(url), Export.objects.get().requested_by) == (True, "u1")
    run_jobs()
    assert b"name-of-u1" in ZipFile(BytesIO(client.post(url, {"do": "download"}).getvalue())).read("index.html")
    assert (client.post(url, {"do": "erasure"}).status_code, Deletion.objects.count()) == (400, 0)
    client.post(url, {"do": "erasure", "understood": "on"})
    pending = read(url)
    privacy.hold()
    assert privacy.erased().status == "held"
    assert "We received your request" in pending
    assert read(url) == pending
    assert "We hold no data" in words(client.post(own_page(desk, "nobody"), {"do": "export"}))


@pytest.mark.parametrize(
    ("tag", "query", "browser", "expected"),
    [
        ("de-AT", "", "fr", "de"),
        ("de", "&lang=fr", "", "fr"),
        ("pt", "", "es, fr;q=0.8", "fr"),
        (None, "&lang=x", "", "en"),
    ],
)
def test_language_is_the_clicked_one_then_the_profiles_then_the_browsers(desk, tag, query, browser, expected):
    record(profile(language=tag))
    hide = desk.act()
    response = Client().get(page_url(desk, hide) + query, headers={"Accept-Language": browser})
    assert {"de": "Ihr Inhalt (Beitrag)", "fr": "Votre contenu (publication)", "en": "Your post"}[
        expected
    ] in response.text
    assert f'<html lang="{expected}">' in response.text
    assert desk.read(f"statements/{hide['id']}/")["summary"] == "Your post was hidden from other members."
