import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger import access
from ledger.admin import diffs, navigation
from ledger.admin.links import entity_url
from ledger.erasure import destroy_keys
from ledger.jobs.models import Job
from ledger.jobs.services import UPGRADE
from ledger.log import relay
from ledger.models import DataKey
from ledger.recorder import NewEvent, record
from moderation.content.models import Post
from tests.support.background import run_jobs
from tests.support.database import rows_read, sql, tamper
from tests.support.facts import edit, member, order, post, thread

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def owner(admin_as):
    return admin_as("owner")


def listed(response):
    return [entry.event.event_id for entry in response.context["entries"]]


def test_members_text_is_escaped_on_every_page(owner):
    name = f"a/b_{MARKUP}"
    receipts = record(
        member(name, MARKUP),
        thread(name, MARKUP, author=name),
        post(name, MARKUP, author=name, thread_id=name, correlation_id=MARKUP, metadata={MARKUP: MARKUP}),
        edit(name, f"{MARKUP} {MARKUP}"),
        NewEvent(MARKUP, MARKUP, name, {MARKUP: [{MARKUP: MARKUP}]}),
    )
    relay.seal()
    sql("UPDATE content_post SET body = 'x' || body")
    urls = [
        entity_url(kind, name, tab)
        for kind in ("user", "thread", "post")
        for tab in ("change", "history", "compare", "replay")
    ]
    urls += [f"/admin/events/{receipt.event_id}/" for receipt in receipts] + [entity_url(MARKUP, name, "history")]
    for url in [
        *urls,
        "/admin/events/",
        f"/admin/events/?q={name}",
        "/admin/content/post/",
        "/admin/content/thread/",
        "/admin/identity/member/",
    ]:
        response = owner.get(url)
        assert (response.status_code, "&lt;" in response.text, "<img src=x" in response.text) == (200, True, False), url


def test_history_shows_the_state_at_a_version_or_time_and_a_diff_of_any_two(owner):
    record(post(body="one two", occurred_at="2020-01-01T00:00:00Z"), edit(body="one three"), edit(body="four three"))
    assert "one three" in owner.get(entity_url("post", "p1"), {"version": 2}).text
    assert "one two" in owner.get(entity_url("post", "p1"), {"at": "2020-06-01T10:00"}).text
    assert "<del>one</del><ins>four</ins>" in owner.get(entity_url("post", "p1", "compare"), {"old": 2, "new": 3}).text
    assert [owner.get(entity_url("post", "p1"), {"version": version}).status_code for version in (9, "x")] == [404, 400]


def test_long_history_is_paged_and_each_page_diffs_against_the_version_before(owner):
    record(post(body="v1"), *[edit(body=f"v{n}") for n in range(2, 31)])
    newest = owner.get(entity_url("post", "p1", "history"))
    assert "<del>v5</del><ins>v6</ins>" in newest.text
    assert len(listed(newest) + listed(owner.get(entity_url("post", "p1", "history"), {"before": 6}))) == 30


def test_history_says_when_text_was_erased(owner):
    record(post(), edit())
    destroy_keys(list(DataKey.objects.filter(owner="u1").values_list("key_id", flat=True)), cause="test")
    assert [owner.get(entity_url("post", "p1", tab)).text.count("erased on") for tab in ("change", "history")] == [1, 2]


def test_browser_filters_searches_and_pages(owner):
    receipts = record(post(correlation_id="c1"), *[order(n, actor_id="u9") for n in range(60)])
    ids = [receipt.event_id for receipt in receipts]
    assert listed(owner.get("/admin/events/"))[0] == ids[-1]
    relay.seal()
    for query in (
        {"event_type": "post.created"},
        {"aggregate_type": "post"},
        {"q": "p1"},
        {"q": "post:p1"},
        {"q": "u1"},
        {"q": "c1"},
    ):
        assert listed(owner.get("/admin/events/", query)) == ids[:1], query
    for query in ({"q": "u9"}, {"aggregate_type": "order"}):
        first = owner.get("/admin/events/", query)
        assert listed(first) + listed(owner.get(f"/admin/events/?{first.context['older']}")) == ids[:0:-1]
    assert listed(owner.get("/admin/events/", {"until": "2020-01-01"})) == []
    assert owner.get("/admin/events/", {"q": ids[0]}).url == f"/admin/events/{ids[0]}/"


def test_events_page_shows_cause_effects_and_a_proof_that_can_fail(owner):
    (cause,) = record(order("cause"))
    (event,) = record(order("event", causation_id=cause.event_id))
    (effect,) = record(order("effect", causation_id=event.event_id))
    relay.seal()
    page = owner.get(f"/admin/events/{event.event_id}/").context
    assert [[entry.event.event_id for entry in page[name]] for name in ("cause", "effects")] == [
        [cause.event_id],
        [effect.event_id],
    ]
    assert page["proof"]["holds"]
    tamper("UPDATE ledger_events SET payload = '{\"a\":1}' WHERE aggregate_id = 'event'")
    assert not owner.get(f"/admin/events/{event.event_id}/").context["proof"]["holds"]


def test_no_page_scans_the_event_table(owner):
    (receipt,) = record(post())
    for _ in range(5):
        record(*[order(n, actor_id="u9") for n in range(1000)])
    relay.seal()
    sql("ANALYZE")
    searches = (
        "",
        "q=u1",
        "q=u9",
        "q=p1",
        "q=absent",
        "event_type=post.created",
        "until=2020-01-01",
        "q=u9&aggregate_type=post",
    )
    for url in (
        "/admin/",
        f"/admin/events/{receipt.event_id}/",
        entity_url("post", "p1", "history"),
        *(f"/admin/events/?{query}" for query in searches),
    ):
        before = rows_read()
        assert owner.get(url).status_code == 200
        assert rows_read() - before < 1000, url


def test_nothing_can_be_edited_around_the_recorder(owner):
    record(post())
    for path in ("add/", "p1/change/", "p1/delete/", ""):
        owner.post(
            f"/admin/content/post/{path}",
            {"body": "x", "post": "yes", "action": "delete_selected", "_selected_action": "p1"},
        )
    assert Post.objects.get().body == "A body"


def test_operator_can_repair_an_entity_without_reading_it(admin_as):
    record(post(body="Private words"))
    sql("UPDATE content_post SET body = 'Other private words'")
    operator = admin_as("operator")
    assert "rivate words" not in operator.get(entity_url("post", "p1", "replay")).text
    assert operator.get(entity_url("post", "p1", "history")).status_code == 403
    job_page = operator.post(entity_url("post", "p1", "replay")).url
    run_jobs()
    assert "1 repaired" in operator.get(job_page).text
    assert "An upgrade started" not in operator.get(job_page).text
    Job.objects.update(context={"recorded_by": UPGRADE})
    assert "An upgrade started" in operator.get(job_page).text


def test_dashboard_shows_the_backlog_and_a_failed_verification(owner):
    relay.seal()
    record(order(), order())
    assert re.search(r"Unsealed backlog</h3>\s*<p[^>]*>2 ", owner.get("/admin/").text)
    relay.seal()
    tamper("DELETE FROM ledger_events WHERE aggregate_version = 1 AND aggregate_id = 'o1'")
    owner.post("/admin/jobs/job/do/verify")
    run_jobs()
    assert "It was sealed, and is gone" in owner.get("/admin/").text


def test_diff_shows_a_rewritten_phrase_as_one_change():
    diff = diffs.text_diff("You killed every plant here", "You had bad luck here")
    assert diff == "<span>You </span><del>killed every plant</del><ins>had bad luck</ins><span> here</span>"


@given(st.text("ab <\n", max_size=40), st.text("ab <\n", max_size=40))
def test_diff_holds_exactly_the_old_and_the_new_text(old, new):
    parts = re.findall(r"<(\w+)>(.*?)</\1>", diffs.text_diff(old, new), re.DOTALL)
    for text, other in ((old, "ins"), (new, "del")):
        assert "".join(words for tag, words in parts if tag != other).replace("&lt;", "<") == text


@pytest.mark.parametrize(
    "change", ["payload = payload || 'x'::bytea", "metadata = '\\xff'", "subject_id = 'u1', payload = '{}'"]
)
def test_event_that_no_longer_opens_is_called_damaged_and_keeps_its_page(owner, change):
    (receipt,) = record(post())
    relay.seal()
    tamper(f"UPDATE ledger_events SET {change} WHERE event_id = %s", [receipt.event_id])
    assert owner.get(f"/api/v1/events/{receipt.event_id}/").json()["code"] == "damaged"
    page = owner.get(f"/admin/events/{receipt.event_id}/")
    assert (page.status_code, "was changed" in page.text, "Does not hold" in page.text) == (200, True, True)


def test_history_shows_every_field_of_the_platforms_own_payload(owner):
    record(order(payload={"total": 0, "paid": False, "replaces": "o1"}))
    (entry,) = owner.get(entity_url("order", "o1", "history")).context["entries"]
    assert {change.label: change.new for change in entry.changes} == {"total": 0, "paid": False, "replaces": "o1"}


def test_time_that_drifted_by_a_fraction_shows_the_fraction(admin_as):
    record(post(occurred_at="2020-01-01T00:00:00Z"))
    sql("UPDATE content_post SET created_at = created_at + interval '0.2s'")
    operator, tab = admin_as("operator"), entity_url("post", "p1", "replay")
    pages = [operator.get(tab).text]
    job_page = operator.post(tab).url
    run_jobs()
    for page in [*pages, operator.get(job_page).text]:
        assert re.findall(r">1 Jan 2020, 00:00:00\.(\d+) UTC<", page) == ["200000", "000000"]


def test_replay_pages_link_only_to_what_opens(admin_as):
    record(post())
    sql("UPDATE content_post SET id = 'ghost'")
    operator, tab = admin_as("operator"), entity_url("post", "ghost", "replay")
    assert 'href="/admin/content/' not in operator.get(tab).text.replace(tab, "")
    job_pages = [operator.post(url).url for url in (tab, entity_url("post", "p1", "replay"))]
    run_jobs()
    assert tab not in operator.get(job_pages[0]).text
    assert "Back to post p1" in operator.get(job_pages[1]).text


def test_an_apps_own_section_follows_the_built_in_ones_in_the_sidebar(owner, monkeypatch):
    monkeypatch.setitem(
        navigation.links, "admin:events", (navigation.Entry("Games", "Polls", "ballot"), access.READ_LOG)
    )
    *_, last = navigation.sidebar(owner.get("/admin/").wsgi_request)
    assert (last["title"], [item["title"] for item in last["items"]]) == ("Games", ["Polls"])
