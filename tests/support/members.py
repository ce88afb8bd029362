"""Short ways through members' pages."""

import re
from html import unescape

from django.test import Client

from ledger.formats.ids import new_id
from ledger.publication.api import publish
from tests.support.facts import fact
from tests.support.moderating import done, made

URL = "https://forum.example/t/1/2"
NOTICE = {
    "url": URL,
    "explanation": "It sells stolen bikes",
    "category": "STATEMENT_CATEGORY_SCAMS_AND_FRAUD",
    "good_faith": True,
    "name": "Nora Quist",
    "email": "nora@mail.example",
}


def profile(member_id="u1", **fields):
    return fact("user.updated", member_id, {"username": f"name-of-{member_id}"} | fields)


def located(post_id="p1", url=URL, **more):
    return fact("post.updated", post_id, {"body": "Bikes, no questions asked", "url": url} | more)


def notice(desk, **changes):
    return made(desk.platform.post("notices/", NOTICE | changes))


def send_form(client=None, **changes):
    publish(notices=True)
    return (client or Client()).post("/notice/", NOTICE | {"form_key": new_id()} | changes)


def page_url(desk, decision):
    return done(desk.platform.get(f"statements/{decision['id']}/"))["page_url"]


def own_page(desk, member_id="u1"):
    return made(desk.platform.post("member-links/", {"user_id": member_id}))["url"]


def words(response):
    """What a reader sees."""
    return " ".join(unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", response.text, flags=re.DOTALL)).split())


def read(url, **headers):
    response = Client().get(url, headers=headers)
    assert response.status_code == 200
    return words(response)
