import pytest

from ledger import registry
from ledger.identity import services as identity
from ledger.recorder import record
from moderation.automation.models import Match
from moderation.automation.text import Domains, Pattern, Text, Words
from tests.support.accounts import as_operator, refusal
from tests.support.automating import judged, matched
from tests.support.delivery import deliver
from tests.support.facts import ago, edit, fact, item, item_fact, member, merge, post, thread
from tests.support.moderating import made
from tests.support.uploads import scanned


def test_lists_match_whatever_the_case_accents_or_invisible_characters():
    words, domains = Words(["casino", "free gift", "赌场"]), Domains(["spam.example", "bücher.example"])
    for text in ("A CASINO!", "cásinò", "ca\u200bsi\u00adno", "\uff43asino", "Free\n  gift", "去赌场玩"):
        assert words.find(Text(text)), text
    for text in ("casinos", "free the gift", ""):
        assert not words.find(Text(text)), text
    for text in ("https://WWW.Spam.example/x", "see spam.example.", "sp\u200bam.example", "xn--bcher-kva.example"):
        assert domains.find(Text(text)), text
    for text in ("notspam.example", "spam.example.org", "spam example"):
        assert not domains.find(Text(text)), text


def test_entry_with_symbols_matches_only_with_them():
    words = Words(["c++", "@admin", "a$$", "free gift!"])
    assert [words.find(Text(text)) for text in ("C++ rocks", "hi @Admin", "an A$$", "free&nbsp;gift")] == [
        *("c++", "@admin", "a$$", "free gift!")
    ]
    assert not words.find(Text("vitamin c, the admin, a ba$$ guitar"))


def test_addresses_are_found_and_counted_as_a_reader_would():
    for text in ("看spam.example吧", "http://ok.example/?to=https%3A%2F%2Fspam%2Eexample"):
        assert Domains(["spam.example"]).find(Text(text)), text
    texts = ('<a href="http://a.b/">http://a.b</a>', "[www.a.b](https://www.a.b).", "http://a.b,http://c.d", "awww. ok")
    assert [Text(text).links for text in texts] == [1, 1, 2, 0]
    texts = (
        "看www.a.b和www.c.d",
        "http://a.b和http://c.d",
        "[url=http://a.b]http://a.b[/url]",
        "http://a.b/?u=http://c.d",
    )
    assert [Text(text).links for text in texts] == [2, 2, 1, 1]
    assert Domains(["xn--bcher-kva.example"]).find(Text("see Bücher.example...or not"))


def test_masked_word_is_not_its_first_letter():
    words = Words(["f---", "s__", "2."])
    assert not words.find(Text("That's an F, and I ride 2 days a week"))
    assert words.find(Text("Oh, F--- it")) == "f---"


@pytest.mark.parametrize("entry", ["xn--discrd-zxa.com", "Discörd.com"])
def test_look_alike_domain_does_not_match_the_one_that_it_imitates(entry):
    for text in ("見てDISCÖRD.comです", "disco\u0308rd.com", "disc%C3%B6rd.com", "disc&ouml;rd.com"):
        assert Domains([entry]).find(Text(text)), text
    assert Domains([entry]).find(Text("www.xn--discrd-zxa.com"))
    assert not Domains([entry]).find(Text("Voilà: https://discord.com/invite"))
    assert Domains(["discord.com"]).find(Text("discörd.com"))


def test_entry_with_www_is_also_its_bare_domain_and_no_other():
    assert [bool(Domains(["www.gov.uk"]).find(Text(text))) for text in ("http://gov.uk/", "tfl.gov.uk")] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("面白いwww.また来ます。最高www.ありがとうwww.ね", 0),
        ("https://www.a.example/search?q=site:www.b.example", 1),
        ("https://a.example/img-www.b.png", 1),
        ('<a href="https://a.example/?id=long&amp;hl=en">https://a.example/?id=lo...</a>', 1),
        (r"[https://a.example/x\_y](https://a.example/x_y)", 1),
        ("[url=https://a.example/long]https://a.example/l…[/url] [url]https://b.example[/url]", 2),
        ("`https://a.example` “https://a.example” https://a.example", 1),
        ("[https://a.example https://b.example](https://c.example)", 3),
        ("www.例え.jp www.淘宝.com www.a.example;www.b.example|www.c.example...www.d.example", 6),
        ("www.пример.рф http://a.examplehttp://b.example", 3),
    ],
)
def test_one_link_counts_once(text, links):
    assert Text(text).links == links


def test_each_text_of_a_page_is_judged_by_itself(desk):
    desk.watching(
        {"any": [{"matches": "^sale$"}, {"matches": r"buy\snow"}, {"not": {"words": ["buy", "now", "sale"]}}]}
    )
    judged(*(post(f"p{n}", text) for n, text in enumerate(["buy", "now", "sale", "a sale", "other"])))
    assert matched() == ["p2", "p4"]


def test_pattern_that_would_backtrack_for_ever_ends():
    assert Pattern("(a+)+$").find(Text("a" * 200_000 + "!")) is None


def test_bad_definition_is_refused_with_its_place(desk):
    for field, body in [
        ("on", {"on": ["post.hidden"]}),
        ("when", {"when": {"links": {"min": 1}, "words": ["a"]}}),
        ("when.all", {"when": {"all": []}}),
        ("when.all[0].matches", {"when": {"all": [{"matches": r"(a)\1"}]}}),
        ("when.not.karma", {"when": {"not": {"karma": {"min": 1}}}}),
        ("when.links", {"when": {"links": {"min": 3, "max": 2}}}),
        ("when.links", {"when": {"links": {"min": True}}}),
        ("when.words", {"when": {"words": ["?!"]}}),
        ("when.words", {"when": {"words": ["casino*"]}}),
        ("when.words", {"when": {"words": [".*casino.*!"]}}),
        ("then", {"on": ["user.registered"], "then": [{"do": "lock"}]}),
        ("when.domains", {"when": {"domains": ["https://a.example/"]}}),
        ("when.score", {"when": {"score": {"name": "toxicity", "min": 80}}}),
        ("then[0]", {"then": [{"do": "delete"}]}),
        ("then[0].hours", {"then": [{"do": "suspend"}]}),
        ("rule", {"then": [{"do": "hide", "rule": "unknown"}]}),
        ("daily_cap", {"daily_cap": 0}),
    ]:
        assert refusal(desk.try_draft(**body))[::2] == (400, field)


def test_it_reads_back_as_a_sentence(desk):
    when = {"all": [{"member_age_hours": {"max": 24}}, {"any": [{"links": {"min": 2}}, {"not": {"words": ["hi"]}}]}]}
    assert desk.draft(when, [{"do": "report", "reason": "spam"}, {"do": "suspend", "hours": 1}])["sentence"] == (
        "When a post is created or a post is edited, and the member's age in hours is at most 24 and (either the "
        "number of links is at least 2 or the text does not have “hi”): report it as “spam” and suspend the member "
        "for 1 hour."
    )


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ({"links": {"min": 2}}, ["p2"]),
        ({"member_age_hours": {"max": 24}}, ["p2"]),
        # Nothing says how old the third member is.
        ({"not": {"member_age_hours": {"max": 24}}}, ["p1", "p3"]),
        ({"member_posts": {"min": 3}}, ["p3"]),
        ({"posts_last_hour": {"min": 2, "max": 2}}, ["p3", "l1"]),
        ({"same_text_last_hour": {"min": 2}}, ["p4", "l1"]),
        ({"any": [{"kind": ["listing"]}, {"category": ["sales"]}]}, ["p4", "l1"]),
    ],
)
def test_counts_are_those_of_the_moment(desk, when, expected):
    record(member("u1", occurred_at=ago(days=9)), member("u2"), thread(), post("p0", occurred_at=ago(hours=2)))
    record(fact("thread.created", "t2", {"title": "Sales", "category_id": "sales"}))
    desk.watching(when, on=["post.created", "content.item.created"])
    judged(
        post("p1", "Hello"),
        post("p2", "https://a.example and www.b.example", "u2"),
        post("p3", "https://www.a.example"),
        post("p4", " HÉLLO", "u3", "t2"),
        item("l1", {"title": "hello"}, "u3"),
    )
    assert matched() == expected


def test_merged_accounts_count_as_one_from_their_merge_on(desk):
    desk.watching({"member_posts": {"min": 2}})
    judged(post("p1"), post("p2", author="u2"), merge("u1", "u2"), post("p3", author="u2"), post("p4", author="u3"))
    assert matched() == ["p3"]


def test_score_has_the_content_judged_again_until_it_is_edited(desk):
    desk.watching({"score": {"name": "toxicity", "min": 0.8}})
    judged(post())
    for value, name in ((0.5, "toxicity"), (0.9, "spam"), (0.9, "toxicity")):
        assert made(desk.score(value, name=name))["scored_by"] == desk.platform.token.id
    judged(edit())
    assert matched() == ["p1"]
    assert refusal(desk.score(1.5))[::2] == (400, "value")
    assert desk.score(1, "unknown").status_code == 404


def test_score_of_an_earlier_text_never_counts_against_the_present_one(desk):
    desk.watching({"score": {"name": "toxicity", "min": 0.8}})
    judged(post(body="Rude"))
    desk.act("hide")
    assert desk.score(0.9, expected_version=1).status_code == 201
    made(desk.score(0.1, name="spam"))
    judged(edit(body="Sorry"))
    assert refusal(desk.score(0.9, expected_version=1))[::2] == (409, "expected_version")
    made(desk.score(0.1, name="spam"))
    deliver()
    assert list(Match.objects.values_list("target_version", flat=True)) == [2, 2]


def test_same_text_is_still_known_after_a_restore_has_lost_the_web_key(desk, monkeypatch):
    desk.watching({"same_text_last_hour": {"min": 2}})
    judged(post())
    monkeypatch.setenv("MODLEDGER_SECRET_KEY", "made afresh")
    judged(post("p2"))
    assert matched() == ["p2"]


def test_private_content_is_judged_only_once_it_is_reported(desk, admin_as):
    automation = desk.live({"matches": "casino [a-z]+"})
    judged(fact("thread.created", "t1", {"title": "Us", "private": True}), post(body="casino secretword"))
    assert (matched(), desk.rehearse(automation)["matches"]) == ([], 0)
    desk.report()
    deliver()
    assert desk.state()["hidden"]
    job, match, moderator = desk.rehearsal(automation), Match.objects.get(), admin_as("moderator")
    assert job["result"]["matches"] == 1
    for path in (
        f"/admin/jobs/job/{job['id']}/change/",
        f"/admin/automation/automation/{automation['id']}/change/",
        f"/admin/moderation/action/{match.decision_ids[0]}/change/",
    ):
        page = moderator.get(path).text
        assert "No gambling" in page
        assert "secretword" not in page
    assert "secretword" not in str(desk.read(f"automation-matches/{match.id}/"))


def test_it_works_on_every_kind_of_content(desk):
    desk.live(on=["thread.created", "content.item.updated", "user.registered", "attachment.uploaded"])
    upload = scanned(name="casino.png")
    judged(
        thread(title="Casino"),
        item(),
        item_fact("updated", payload={"fields": {"title": "A bike", "details": "casino"}}),
        fact("user.registered", "u2", {"username": "ada", "bio": "casino"}),
    )
    names = [("thread", "t1"), ("content.item", "l1"), ("user", "u2"), ("attachment", upload.id)]
    assert [desk.state(*name)["hidden"] for name in names] == [True] * 4


def test_classifier_needs_no_other_permission(desk, api):
    as_operator()(identity.define_role)(name="classifier", permissions=["automation.send_scores"])
    classifier, body = api("classifier"), {"target_type": "user", "target_id": "u1", "name": "bot", "value": 1}
    desk.live({"score": {"name": "bot", "min": 1}}, [{"do": "suspend", "hours": 1}], on=["moderation.scored"])
    made(classifier.post("scores/", body))
    deliver()
    assert desk.read("suspensions/")[0]["user_id"] == "u1"
    assert classifier.get("automations/").status_code == 403


def test_role_gets_nothing_from_an_automation_that_it_could_not_have_by_hand(desk, api):
    keeping = ["automation.keep_automations", "automation.view_automation", "automation.view_match"]
    as_operator()(identity.define_role)(name="blind", permissions=keeping)
    as_operator()(identity.define_role)(name="hider", permissions=[*keeping, "moderation.take_action"])
    blind, hider = api("blind"), api("hider")
    hiding, suspending = desk.draft({"matches": "a .*"}), desk.draft(then=[{"do": "suspend", "hours": 1}])
    for act in ("activate", "undo"):
        statuses = [
            client.post(f"automations/{automation['id']}/{act}/").status_code
            for client, automation in ((blind, hiding), (hider, suspending), (hider, hiding))
        ]
        assert statuses == [403, 403, 200]
    assert desk.now(suspending)["status"] == "draft"
    search = {"name": "Search", "on": ["post.created"], "when": {"matches": "b"}, "then": [{"do": "report"}]}
    for path in ("automations/", f"automations/{hiding['id']}/change/"):
        assert blind.post(path, search).status_code == 403
    as_operator()(identity.define_role)(name="reader", permissions=[*keeping, registry.read_permission("post")])
    assert api("reader").post(f"automations/{hiding['id']}/change/", {"daily_cap": 900}).status_code == 403
    assert desk.now(hiding)["daily_cap"] == 200
    judged(post(body="a secretword"))
    path = f"automation-matches/{Match.objects.get().id}/"
    assert ("secretword" in str(desk.read(path)), "secretword" in blind.get(path).text) == (True, False)
