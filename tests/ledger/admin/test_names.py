"""Forms and searches take a member's name, and pages show names."""

import pytest

from ledger import access
from ledger.admin.links import entity_url
from ledger.admin.names import members_named
from ledger.identity import services
from ledger.log import relay
from ledger.recorder import record
from moderation import permissions
from moderation.admin.lists import ActionAdmin
from moderation.content.models import Post
from moderation.models import Action, Suspension
from privacy.models import Hold
from tests.support.accounts import as_operator
from tests.support.facts import member, post, thread
from tests.support.moderating import Desk

SUSPEND = "/admin/moderation/suspension/do/suspend"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def owner(admin_as):
    record(member("u1", "Ada"), member("u2", "Émile Roux"), member("u3", "twin"), member("u4", "Twin"))
    record(post("p1", author="u1"), post("p2", author="u2"))
    return admin_as("owner")


def suspend(client, who, **more):
    return client.post(SUSPEND, {"user_id": who, "reason": "Spam", "rule": "general", "valid_to": "7"} | more)


def offered(response, name="user_id_meant"):
    question = response.context["form"][name]
    return [value for value, _ in question.field.choices], question.value()


def suspended():
    return list(Suspension.objects.values_list("user_id", flat=True))


@pytest.mark.parametrize(("typed", "meant"), [("ada", "u1"), (" @ADA", "u1"), ("éMILE roux", "u2")])
def test_name_shows_who_was_found_before_anything_is_done(owner, typed, meant):
    assert (offered(suspend(owner, typed)), suspended()) == (([meant], meant), [])
    suspend(owner, typed, user_id_meant=meant)
    assert suspended() == [meant]


def test_shared_name_and_an_id_that_is_anothers_name_ask_which(owner):
    record(member("u5", "u1"), member("u6", "U6"))
    assert offered(suspend(owner, "TWIN")) == (["u3", "u4"], "")
    assert offered(suspend(owner, "u1")) == (["u1", "u5"], "")
    suspend(owner, "u6")
    assert suspended() == ["u6"]


def test_answer_counts_only_for_the_text_that_it_was_given_for(owner):
    assert (offered(suspend(owner, "ada", user_id_meant="u3")), suspended()) == ((["u1"], "u1"), [])


def test_unknown_text_is_an_id_only_once_that_is_confirmed(owner):
    assert (offered(suspend(owner, "adda")), suspended()) == ((["adda"], ""), [])
    suspend(owner, "adda", user_id_meant="adda")
    assert suspended() == ["adda"]


def test_role_that_may_not_read_members_learns_no_name_and_no_id_from_a_form(owner, admin_as):
    with as_operator():
        services.define_role(name="bouncer", permissions=[permissions.SUSPEND])
    bouncer = admin_as("bouncer")
    answers = [suspend(bouncer, typed) for typed in ("ada", "u1", "nobody")]
    assert [offered(answer)[0] for answer in answers] == [["ada"], ["u1"], ["nobody"]]
    assert len({str(answer.context["form"].errors) for answer in answers}) == 1
    assert members_named("ada", access.RoleView("operator")) == []


def test_target_is_a_name_only_when_its_type_is_a_member(owner):
    record(post("ada"))
    fields = {"resource_id": "ada", "reason": "A court asked"}
    asked = owner.post("/admin/privacy/hold/do/place", fields | {"resource_type": "user"})
    assert offered(asked, "resource_id_meant") == (["u1"], "u1")
    owner.post("/admin/privacy/hold/do/place", fields | {"resource_type": "post", "resource_id_meant": "u1"})
    assert list(Hold.objects.values_list("resource_type", "resource_id")) == [("post", "ada")]


def test_rest_takes_ids_only(owner):
    assert Desk().suspend("Ada")["user_id"] == "Ada"


def listed(client, path, q):
    page = client.get(path, {"q": q})
    return sorted(row.id for row in page.context["cl"].result_list), page.text


def test_list_search_takes_a_name_and_says_who_was_found(owner):
    rows, text = listed(owner, "/admin/content/post/", "@émile roux")
    assert (rows, "Member found: Émile Roux (id u2)" in text) == (["p2"], True)
    rows, text = listed(owner, "/admin/identity/member/", "twin")
    assert (rows, "2 members have this name" in text) == (["u3", "u4"], True)
    assert listed(owner, "/admin/content/post/", "u1")[0] == ["p1"]


def test_search_for_a_member_does_not_find_a_post_with_the_same_id(owner, monkeypatch):
    monkeypatch.setattr(ActionAdmin, "member_search_fields", ("target_id",))
    record(post("u1", author="u2"))
    desk = Desk()
    desk.act("hide", "u1")
    warning = desk.act("warn", "u1", "user")
    assert (listed(owner, "/admin/moderation/action/", "ada")[0], Action.objects.count()) == ([warning["id"]], 2)


def test_event_browser_takes_a_name_through_every_page(owner):
    record(*[post(f"more{n}") for n in range(60)])
    relay.seal()
    first = owner.get("/admin/events/", {"q": "@ada"})
    second = owner.get(f"/admin/events/?{first.context['older']}")
    assert "Member found" in first.text
    assert (
        len(first.context["entries"] + second.context["entries"])
        == Post.objects.filter(author_user_id="u1").count() + 1
    )
    several = owner.get("/admin/events/", {"q": "twin"})
    assert (several.context["entries"], "?q=u3" in several.text, "?q=u4" in several.text) == ([], True, True)


def test_pages_show_names_to_those_who_may_read_them(owner, admin_as):
    suspension = Desk().suspend("u1")
    urls = [entity_url("suspension", suspension["id"], tab) for tab in ("change", "history")]
    assert all("member Ada (u1)</h2>" in owner.get(url).text for url in urls)
    assert "member Ada (u1)</h2>" in owner.get(entity_url("suspension", suspension["id"], "command", "revoke")).text
    assert ">Ada</a>" in owner.get(entity_url("post", "p1")).text
    assert ">Ada</dd>" in owner.get(entity_url("post", "p1", "history")).text
    with as_operator():
        services.define_role(name="reader", permissions=["moderation.view_suspension", "content.view_post"])
    reader = admin_as("reader")
    for url in (*urls, entity_url("post", "p1"), entity_url("post", "p1", "history"), "/admin/content/post/"):
        page = reader.get(url)
        assert (page.status_code, "Ada" in page.text) == (200, False), url


def test_title_that_a_member_wrote_is_left_as_it_is(owner):
    record(thread(title="Ask member u1"))
    assert "<h2>Ask member u1</h2>" in owner.get(entity_url("thread", "t1")).text


def test_member_known_only_by_id_has_a_page(owner):
    Desk().suspend("ghost")
    page = owner.get(entity_url("user", "ghost"))
    assert (page.status_code, "<h2>Member ghost</h2>" in page.text) == (200, True)
    assert owner.get(entity_url("post", "ghost")).status_code == 404


def test_name_stays_text(owner):
    record(member(f"id{MARKUP}", MARKUP))
    searches = [owner.get(path, {"q": MARKUP}) for path in ("/admin/events/", "/admin/identity/member/")]
    for page in (suspend(owner, MARKUP), suspend(owner, f"{MARKUP}?"), *searches):
        assert ("&lt;img" in page.text, "<img src=x" in page.text) == (True, False)
    assert members_named("%", owner.staff) == members_named("A_a", owner.staff) == []
