import re

import pytest
from django.test import Client

from ledger import entities
from ledger.formats.ids import new_id
from ledger.recorder import record
from moderation.content.models import Item
from moderation.member_pages import views
from moderation.member_pages.models import Notice
from moderation.models import Case, Report
from tests.support import privacy
from tests.support.accounts import refusal
from tests.support.background import drift
from tests.support.database import sql
from tests.support.members import NOTICE, URL, located, notice, read, send_form, words
from tests.support.moderating import done, made


def test_form_is_off_until_an_owner_turns_it_on(api, admin_as):
    assert Client().post("/notice/", NOTICE).status_code == 404
    assert refusal(api("owner").post("publication/", {})) == (400, "invalid", None)
    assert done(api("owner").post("publication/", {"notices": True})) == {"log": False, "notices": True}
    assert "Send the notice" in read("/notice/")
    admin_as("owner").post("/admin/publication/", {})
    assert done(api("auditor").get("publication/")) == {"log": False, "notices": False}
    assert Client().get("/notice/").status_code == 404
    assert not Report.objects.exists()


def test_known_address_joins_its_case_however_it_is_spelled(desk):
    record(located(), located("p2", f"{URL}#post-9"))
    case_id = desk.report()["case_id"]
    for url in (URL, "http://Forum.example/t/1/2/?utm_source=x#top", " forum.example/t/1/2"):
        assert notice(desk, url=url)["case_id"] == case_id
    assert notice(desk, url=f"{URL}#post-9")["target_id"] == "p2"
    assert (Case.objects.get(id=case_id).report_count, Case.objects.get(id=case_id).source) == (4, "notice")
    assert not drift()


def test_unknown_address_opens_one_case_that_tells_the_moderator_so(desk, admin_as):
    first, second, other = notice(desk), notice(desk, url=f"{URL}/"), notice(desk, url=f"{URL}3")
    assert first["case_id"] == second["case_id"] != other["case_id"]
    moderator = admin_as("moderator")
    page = words(moderator.get(f"/admin/moderation/queue/{first['case_id']}/"))
    assert all(part in page for part in (URL, "take it down on the platform yourself", "Notifier “Nora Quist”"))
    assert "forum.example/t/1/2" in words(moderator.get("/admin/member_pages/notice/", {"q": "NORA@mail.example"}))
    assert "stolen bikes" in words(moderator.get(f"/admin/member_pages/notice/{first['id']}/change/"))


def test_only_the_platforms_word_opens_private_content(desk):
    record(located(private=True))
    assert (notice(desk)["target_type"], notice(desk)["matched"]) == ("content.item", False)
    assert notice(desk, target_type="post", target_id="p1")["target_id"] == "p1"


def test_stranger_cannot_tell_whether_the_ledger_knows_an_address(desk):
    def all_that_they_get():
        page = read(send_form().url)
        files = privacy.contents(privacy.exported(Notice.objects.latest("id").notifier_id))
        del files["manifest.json"]
        return re.sub(r"[0-9a-f-]{36}|\d+", "", page + str(files))

    unknown = all_that_they_get()
    record(located())
    assert all_that_they_get() == unknown
    assert list(Notice.objects.order_by("id").values_list("matched", flat=True)) == [False, True]


def test_bad_notice_is_refused_by_its_field_and_the_form_keeps_the_text(desk):
    for field, value in [
        ("url", "javascript:alert(1)"),
        ("url", "https://[bad"),
        ("explanation", " "),
        ("category", "rude"),
        ("good_faith", False),
        ("name", ""),
        ("email", ""),
        ("email", "a@b.example\r\nBcc: c@d.example"),
    ]:
        assert refusal(desk.platform.post("notices/", NOTICE | {field: value})) == (400, "invalid", field)
        page = send_form(**{field: value})
        assert (page.status_code, f'id="id_{field}_error"' in page.text) == (400, True)
        assert "stolen bikes" in page.text or "Nora Quist" in page.text
    assert refusal(desk.platform.post("notices/", NOTICE | {"target_id": "p1"})) == (400, "invalid", "target_id")
    assert not Report.objects.exists()


def test_notice_of_child_abuse_needs_no_name_and_is_urgent():
    assert "We received it" in read(
        send_form(category="STATEMENT_CATEGORY_PROTECTION_OF_MINORS", name="", email="").url
    )
    assert Case.objects.get().urgency == ["danger"]


def test_notice_that_is_sent_twice_is_one(desk):
    key = new_id()
    assert send_form(form_key=key).url == send_form(form_key=key).url != send_form(form_key="").url
    first = made(desk.platform.post("notices/", NOTICE, key="k"))
    assert done(desk.platform.post("notices/", NOTICE, key="k")) == first
    assert Notice.objects.count() == 3


@pytest.mark.parametrize("limit", ["NOTICES_AN_HOUR", "NOTICES_A_DAY_PER_EMAIL"])
def test_form_is_limited_by_network_address_and_by_mailbox(limit, monkeypatch):
    monkeypatch.setattr(views, limit, 1)
    assert send_form().status_code == 302
    refused = send_form(email="No.ra+2@mail.example")
    assert (refused.status_code, "stolen bikes" in refused.text) == (429, True)
    assert send_form(Client(REMOTE_ADDR="192.0.2.1"), email="other@mail.example").status_code == 302


def test_another_site_cannot_post_the_form():
    assert send_form(Client(enforce_csrf_checks=True)).status_code == 403


def test_notifier_contests_a_dismissal_and_sees_each_outcome(desk):
    record(located())
    given = notice(desk)
    done(desk.resolve(given, "dismissed"))
    url = given["page_url"]
    assert "decided to take no action" in read(url)
    assert Client().post(url, {"statement": "Look again"}).status_code == 302
    done(desk.judge(desk.read("appeals/")[0]))
    assert all(part in read(url) for part in ("have not decided yet", "Your appeal succeeded", "Reviewed"))
    done(desk.resolve(given, actions=["hide"], reason="About the author", automated=True))
    page = read(url)
    assert all(part in page for part in ("decided to take action", "Software took the decision", "out-of-court"))
    assert not any(part in page for part in ("About the author", "Send the appeal"))
    done(desk.reverse(desk.read("actions/")[0]))
    assert "later undid it" in read(url)


def test_notifier_gets_their_data_and_is_erased_from_their_own_page(desk):
    given, client = notice(desk, url="https://forum.example/marker-path", name="marker name"), Client()
    files = privacy.contents(privacy.exported(given["notifier_id"]))
    assert files["data/notices.json"][0]["email"] == NOTICE["email"]
    assert b"stolen bikes" in files["index.html"]
    client.post(given["page_url"], {"do": "erasure", "understood": "on"})
    assert "We received your request" in read(given["page_url"])
    assert privacy.erased("user", given["notifier_id"]).status == "completed"
    assert client.get(given["page_url"]).status_code == 404
    assert done(desk.platform.get(f"notices/{given['id']}/"))["page_url"] is None
    tables = [name for (name,) in sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    left = "t::text ~ 'marker|nora@|stolen'"
    assert [name for name in tables if sql(f"SELECT 1 FROM {name} t WHERE {left}")] == []
    assert entities.get(Item, given["target_id"]).fields == {"site": "forum.example"}
