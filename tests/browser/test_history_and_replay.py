from playwright.sync_api import expect

from ledger.recorder import record
from moderation.content.models import Post
from tests.support.accounts import staff_with
from tests.support.browser import log_in
from tests.support.database import sql
from tests.support.facts import edit, member, post


def test_replay_button_repairs_a_damaged_post_through_a_real_worker(processes, page):
    record(
        member("u1", "ada"),
        member("u2", "bo"),
        post(body="Oil the chain monthly"),
        edit(body="Oil the chain weekly", actor_id="u2"),
    )
    url = processes.serve().url
    log_in(page, url, staff_with("owner"))

    page.get_by_role("link", name="Posts").click()
    page.get_by_role("link", name="Oil the chain weekly").click()
    page.get_by_role("link", name="History").click()
    expect(page.locator(".ml-timeline li").first).to_contain_text("bo edited the post")
    expect(page.locator(".ml-timeline del")).to_have_text("monthly")
    expect(page.locator(".ml-timeline ins")).to_have_text("weekly")

    sql("UPDATE content_post SET body = 'Vandalised'")
    page.get_by_role("link", name="Replay").click()
    expect(page.locator(".ml-changes del")).to_have_text("Vandalised")
    page.get_by_role("button", name="Replay now").click()
    expect(page.locator("#job")).to_contain_text("Pending")
    assert Post.objects.get().body == "Vandalised"

    processes.start("worker")
    expect(page.locator("#job")).to_contain_text("1 repaired")
    assert Post.objects.get().body == "Oil the chain weekly"
