import re

from moderation.connectors.discourse import Discourse
from moderation.connectors.interface import Manual
from tests.support import connecting, privacy
from tests.support.accounts import refusal
from tests.support.discourse import ACT_AND_HANG_UP, FORBIDDEN
from tests.support.moderating import done, made


def test_after_an_erasure_the_requests_page_offers_to_anonymise_and_says_whether_it_was_done(forum, api, admin_as):
    officer = admin_as("privacy_officer")
    assert refusal(api("privacy_officer").post("anonymisations/", {"user_id": "forum:2"}))[0] == 409
    page = f"/admin/privacy/deletion/{privacy.erased('user', 'forum:2').id}/change/"
    connecting.enforce()
    assert ("has not been anonymised" in officer.get(page).text, forum.writes) == (True, [])
    assert "for good" in officer.get("/admin/anonymise/forum:2/").text
    forum.faults = [("PUT", "/admin", FORBIDDEN), ("PUT", "/admin", ACT_AND_HANG_UP)]
    assert officer.post(f"/admin/anonymise/forum:2/?next={page}").url == page
    connecting.enforce()
    assert re.search("has not been anonymised.*answered 403.*Try again", officer.get(page).text, re.DOTALL)
    officer.post("/admin/anonymise/forum:2/")
    connecting.enforce()
    forum.enforce_and_echo()
    assert ("was anonymised there" in officer.get(page).text, forum.bob["username"]) == (True, "anon1")
    assert done(api("privacy_officer").post("anonymisations/", {"user_id": "forum:2"}))["status"] == "enforced"


def test_an_officer_can_say_that_a_member_was_anonymised_by_hand(forum, api, monkeypatch):
    monkeypatch.setattr(
        Discourse, "enforce", lambda self, instruction: Manual("Do it there.", "https://forum.example/2")
    )
    privacy.erased("user", "forum:2")
    officer = api("privacy_officer")
    made(officer.post("anonymisations/", {"user_id": "forum:2"}), 202)
    connecting.enforce()
    answer = made(officer.post("anonymisations/", {"user_id": "forum:2", "by_hand": True}), 202)
    assert (answer["status"], answer["closed_as"], answer["url"]) == ("enforced", "by_hand", "https://forum.example/2")
