import itertools
import string
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ledger.recorder import NewEvent, record
from moderation.content.search import searcher
from tests.support.accounts import refusal
from tests.support.database import sql
from tests.support.facts import edit, fact, member, post, thread
from tests.support.searching import delivered, hits, ids, moderated


def test_title_outranks_body_and_body_outranks_the_threads_title(api):
    delivered(
        thread("t1", "Patching tubes"),
        post("p1", "Use glue"),
        thread("t2", "Commuting"),
        post("p2", "I patched one today", thread_id="t2"),
        post("p3", "Nothing to see", thread_id="t2"),
        NewEvent("post.liked", "reaction", "x", {"note": "patch"}),
    )
    platform = api("platform")
    assert ids(platform, "patch") == ["t1", "p2", "p1"]
    assert ids(platform, "tubes glue") == ["p1"]
    assert ids(platform, "patch -glue -today") == ["t1"]
    assert ids(platform, '"glue use"') == []
    assert set(ids(platform, "glue or today")) == {"p1", "p2"}
    assert ids(platform, "patch", aggregate_type="post", thread_id="t1") == ["p1"]


def test_excerpt_marks_the_words_and_keeps_members_text_as_text(api, admin_as):
    body = "<script>alert('gravel')</script> & road/gravel \x01<b>bikes</b>"
    delivered(member("u1", "<i>ada</i>"), thread(title="<img src=x> title"), post(body=body))
    (hit,) = hits(api("platform"), "gravel")
    assert hit["excerpt"] == (
        "&lt;script&gt;alert(&#x27;<mark>gravel</mark>&#x27;)&lt;/script&gt; &amp; "
        "road/<mark>gravel</mark> &lt;b&gt;bikes&lt;/b&gt;"
    )
    assert (hit["title"], hit["thread_id"], hit["author_user_id"]) == ("<img src=x> title", "t1", "u1")
    page = admin_as("moderator").get("/admin/find/", {"q": "gravel"}).text
    assert hit["excerpt"] in page
    assert not any(markup in page for markup in ("<script>alert", "<img src=x>", "<i>ada"))


def test_edit_replaces_the_words(api):
    delivered(post(body="saddle"))
    delivered(edit(body="café"))
    assert (ids(api("platform"), "saddle"), ids(api("platform"), "CAFE\u0301")) == ([], ["p1"])


@pytest.mark.parametrize(
    ("conceal", "reveal"),
    [
        (moderated("post.hidden", "p1"), moderated("post.restored", "p1")),
        (moderated("thread.hidden", "t1"), moderated("thread.restored", "t1")),
        (fact("post.deleted", "p1"), fact("post.undeleted", "p1")),
        (fact("thread.deleted", "t1"), fact("thread.undeleted", "t1")),
    ],
)
def test_hidden_and_deleted_content_is_found_only_by_moderators_even_before_the_index_knows(api, conceal, reveal):
    platform, moderator = api("platform"), api("moderator")
    delivered(thread(), post(body="spokes"))
    record(conceal)
    assert ids(platform, "spokes") == []
    delivered()
    assert ids(platform, "spokes") == ids(api("privacy_officer"), "spokes") == []
    assert [hit["hidden"] or hit["deleted"] for hit in hits(moderator, "spokes")] == [True]
    delivered(reveal)
    assert ids(platform, "spokes") == ["p1"]


def test_pages_give_every_match_once_across_windows(api, monkeypatch):
    monkeypatch.setattr(searcher, "WINDOW", 7)
    delivered(
        *[thread(f"t{n}", "chain") for n in range(9)],
        *[post(f"p{n}", "chain " * (1 + n % 3), thread_id="other") for n in range(21)],
    )
    found = ids(api("platform"), "chain", limit=4)
    assert sorted(found) == sorted([*(f"t{n}" for n in range(9)), *(f"p{n}" for n in range(21))])


def test_common_word_is_ranked_a_span_of_posts_at_a_time_and_no_match_is_lost(api, monkeypatch):
    monkeypatch.setattr(searcher, "SPAN", 5)
    bodies = ["chain chain chain", *["saddle"] * 7, *["chain oil", "saddle"] * 9]
    delivered(*dated(*bodies))
    sql("ANALYZE search_document")
    platform = api("platform")
    assert ids(platform, "chain")[0] == "p0"
    monkeypatch.setattr(searcher, "_is_common", lambda within: within["type"] == "post")
    found = ids(platform, "chain", limit=2)
    assert sorted(found) == sorted(f"p{n}" for n, body in enumerate(bodies) if "chain" in body)
    assert found[-1] == "p0"


def dated(*bodies):
    """Posts p0 and on, the oldest first."""
    return [post(f"p{n}", body, occurred_at=f"2020-01-{n + 1:02}T00:00:00Z") for n, body in enumerate(bodies)]


@pytest.mark.parametrize("meanwhile", [fact("post.deleted", "p4"), post("new", "chain")])
def test_change_between_two_pages_neither_loses_nor_repeats_a_match(api, monkeypatch, meanwhile):
    monkeypatch.setattr(searcher, "WINDOW", 4)
    delivered(*dated("chain", "chain oil", "chain oil rag", "chain oil rag", "chain oil"))
    platform = api("platform")
    first = platform.get("search/", q="chain", limit=2).json()
    delivered(meanwhile)
    cursor = parse_qs(urlsplit(first["next"]).query)["cursor"][0]
    found = [hit["aggregate_id"] for hit in first["results"]] + ids(platform, "chain", limit=2, cursor=cursor)
    assert found == ["p4", "p1", "p3", "p2", "p0"]


def test_hidden_matches_neither_empty_a_page_nor_show_in_its_next_link(api, monkeypatch):
    monkeypatch.setattr(searcher, "SPAN", 100)
    monkeypatch.setattr(searcher, "WINDOW", 10)
    delivered(*dated("pills", "saddle"), *[post(f"spam{n}", "pills casino", thread_id="t2") for n in range(100)])
    delivered(thread("t2"), moderated("thread.hidden", "t2"))
    platform = api("platform")
    assert platform.get("search/", q="casino").json() == {"results": [], "next": None}
    assert [hit["aggregate_id"] for hit in platform.get("search/", q="pills").json()["results"]] == ["p0"]


def test_page_after_the_last_match_does_not_say_that_nothing_was_found(admin_as, monkeypatch):
    monkeypatch.setattr(searcher, "SPAN", 1)
    monkeypatch.setattr(searcher, "_is_common", lambda within: "chain" in within["query"])
    delivered(*dated("oil", "oil", "chain"))
    client = admin_as("moderator")
    last = client.get("/admin/find/", {"q": "chain", "cursor": client.get("/admin/find/?q=chain").context["following"]})
    assert ("No more results" in last.text, "Nothing found" in last.text) == (True, False)
    assert "Nothing found" in client.get("/admin/find/?q=saddle").text


def test_post_of_a_mebibyte_is_found_by_its_last_word_and_shrinks_when_edited(api):
    words = map("".join, itertools.product(string.ascii_lowercase, repeat=4))
    body = " ".join(f"{word}-{word[::-1]}x" for word in itertools.islice(words, 94_000)) + " derailleur"
    delivered(post(body=body), post("p2", "." * 40_000 + " derailleur " + "é" * 60_000))
    found = hits(api("platform"), "derailleur")
    assert len(found) == 2
    assert all("<mark>derailleur</mark>" in hit["excerpt"] and len(hit["excerpt"]) < 1000 for hit in found)
    delivered(edit(body="short"))
    assert ids(api("platform"), "derailleur") == ["p2"]


def test_any_query_text_is_safe(api):
    delivered(thread(), post(body="it's a 100% \\ body"))
    platform = api("platform")
    pieces = st.sampled_from([*"-!&|()<>\"':*\\% ,.\x01", " or ", "body", "<->"])

    @given(st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.lists(pieces).map("".join))
    @example("'; DROP TABLE search_document; --")
    @example("-" * 900 + "body")
    @example("-!-(-<- -\u2003" * 80 + "body")
    @example('-""' * 300)
    @example("a-b or -c " * 100)
    def answers(q):
        assert platform.get("search/", q=q).status_code == 200

    answers()
    assert ids(platform, "") == ids(platform, "the") == ids(platform, "-missing") == []
    assert ids(platform, "body") == ["p1"]


def test_bad_requests_are_refused_by_name(api, admin_as):
    platform = api("platform")
    for field, query in {
        "q": {"q": "x" * 1001},
        "cursor": {"q": "x", "cursor": "é"},
        "aggregate_type": {"q": "x", "aggregate_type": "user"},
        "thread_id": {"q": "x", "thread_id": "x" * 513},
    }.items():
        assert refusal(platform.get("search/", **query)) == (400, "invalid", field)
        assert "ml-notice bad" in admin_as("moderator").get("/admin/find/", query).text
    assert refusal(platform.get("search/")) == (400, "invalid", "q")
    assert api("operator").get("search/", q="x").status_code == 403
