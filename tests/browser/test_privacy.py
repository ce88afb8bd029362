import json

from playwright.sync_api import expect

from ledger.recorder import record
from moderation.content.models import Post
from tests.support.accounts import staff_with
from tests.support.browser import log_in
from tests.support.facts import member, post


def test_request_goes_through_hold_and_release_to_a_certificate(processes, page):
    record(member("u1", "ada"), post("p1", "Evidence"), post("p2", "Small talk"))
    processes.start("worker")
    processes.start("relay")
    url = processes.serve().url
    asker, approver = staff_with("privacy_officer"), staff_with("privacy_officer")

    log_in(page, url, asker)
    page.goto(f"{url}/admin/identity/member/u1/change/")
    page.get_by_role("link", name="Request a deletion").click()
    page.get_by_role("button", name="Request a deletion").click()
    expect(page.get_by_text("a colleague must approve it")).to_be_visible()
    request_url = page.url

    page.goto(f"{url}/admin/content/post/p1/change/")
    page.get_by_role("link", name="Place a hold").click()
    page.get_by_label("Reason").fill("A court asked for it")
    page.get_by_role("button", name="Place a hold").click()
    expect(page.locator("#status")).to_have_text("Active")

    log_in(page, url, approver)
    page.goto(request_url)
    expect(page.locator("#preview tr", has_text="Posts").locator("td")).to_have_text(["Posts", "1", "1"])
    page.get_by_role("link", name="Approve and erase").click()
    page.get_by_role("button", name="Approve and erase").click()
    expect(page.locator("#status")).to_have_text("Held")
    assert dict(Post.objects.values_list("id", "body")) == {"p1": "Evidence", "p2": None}

    page.get_by_role("link", name="Hold on post p1").click()
    page.get_by_role("link", name="Release").click()
    page.get_by_label("Reason").fill("The case is closed")
    page.get_by_role("button", name="Release").click()
    expect(page.locator("#status")).to_have_text("Released")

    page.goto(request_url)
    page.get_by_role("link", name="Certificate").click()
    expect(page.locator(".certificate")).to_contain_text(f"by {approver.username}")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download", exact=True).click()
    assert json.loads(download.value.path().read_text())["keys_destroyed"] == {"user": 1, "post": 2}
    page.emulate_media(media="print")
    expect(page.get_by_role("link", name="Deletions")).to_be_hidden()
    expect(page.locator(".certificate h2")).to_be_visible()
