import re

from playwright.sync_api import expect

from ledger.recorder import WorkflowEvent, record
from moderation.content.search import events
from tests.support.accounts import staff_with
from tests.support.browser import log_in
from tests.support.facts import member, post, thread
from tests.support.searching import delivered


def test_moderator_finds_words_and_domains_and_sees_them_marked_as_they_were_written(processes, page):
    delivered(
        member(),
        thread(title="Vélos à vendre"),
        post("p1", "That “Scammer” <b>again</b>😡 at https://www.spam.example/x"),
        post("p2", "小心。这是诈骗网站"),
    )
    log_in(page, url := processes.serve().url, staff_with("moderator"))
    page.goto(f"{url}/admin/find/")
    for q, marked in {"velo": ["Vélos"], "诈骗": ["诈骗"], "scammer spam.example": ["Scammer", "spam.example"]}.items():
        page.get_by_label("Search threads, posts and items").fill(q)
        page.keyboard.press("Enter")
        expect(page.locator(".ml-found mark")).to_have_text(marked)
    expect(page.locator("ol.ml-found")).to_contain_text("“Scammer” <b>again</b>😡")


def test_rebuilds_page_counts_an_apps_own_content(processes, page, api):
    totals = {"thread": 1, "post": 2, "poll": 30, "wiki.page": 7}
    steps = events.RebuildRequested, events.RebuildCompleted
    record(*[WorkflowEvent("r1", step("r1", "all", 4, totals, "poll", "")) for step in steps])
    counted = api("operator").get("search/rebuilds/r1/").json()
    assert (counted["threads"], counted["posts"], counted["others"]) == (1, 2, 37)
    log_in(page, url := processes.serve().url, staff_with("operator"))
    page.goto(f"{url}/admin/search/rebuild/")
    expect(page.locator("td.field-others")).to_have_text("37")
    page.locator("#result_list tbody a").first.click()
    expect(page.locator("#rebuild")).to_contain_text(re.compile(r"Other content\s*37"))
