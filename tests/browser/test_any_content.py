from playwright.sync_api import expect

from ledger.recorder import record
from moderation.models import Reading
from tests.support import privacy
from tests.support.accounts import staff_with
from tests.support.browser import log_in
from tests.support.facts import item
from tests.support.moderating import Desk

ITEM = "content.item"


def test_unseen_listing_goes_from_its_report_through_a_hide_and_an_appeal_to_erasure(processes, page):
    desk, url = Desk(), processes.serve().url
    fields = {"title": "New <b>bike</b>", "description": "Gift cards only"}
    listing = {"kind": "listing", "author_user_id": "u1", "fields": fields, "url": "https://market.example/81"}
    report = desk.report(target="l81", target_type=ITEM, content=listing)
    log_in(page, url, staff_with("moderator"))
    page.goto(f"{url}/admin/moderation/queue/")
    page.get_by_label("Kind").select_option(label="Listing")
    page.get_by_role("button", name="Filter").click()
    page.get_by_role("link", name="New <b>bike</b>").click()
    expect(page.locator("#evidence blockquote")).to_have_text(list(fields.values()))
    expect(page.get_by_role("link", name="Open on the platform")).to_have_attribute("href", listing["url"])
    page.get_by_text("Hide listing").click()
    page.get_by_role("button", name="Decide and stay").click()
    expect(page.get_by_text("The listing is hidden.")).to_be_visible()

    (statement,) = desk.read("statements/", user_id="u1")
    assert statement["summary"] == "Your listing was hidden from other members."
    appeal = desk.appeal(statement)
    log_in(page, url, staff_with("moderator", "privacy_officer"))
    page.goto(f"{url}/admin/moderation/appeal/{appeal['id']}/change/")
    expect(page.locator("#evidence")).to_contain_text("Gift cards only")
    page.get_by_text("Overturn: undo it").click()
    page.fill("#reason", "On a second look, it is a real bike.")
    page.get_by_role("button", name="Decide").click()
    expect(page.locator("#outcome")).to_contain_text("The listing is not hidden.")

    deletion = privacy.requested()
    processes.start("worker")
    page.goto(f"{url}/admin/privacy/deletion/{deletion.id}/change/")
    expect(page.locator("#preview tr", has_text="Items").locator("td")).to_have_text(["Items", "1", "0"])
    page.get_by_role("link", name="Approve and erase").click()
    page.get_by_role("button", name="Approve and erase").click()
    expect(page.locator("#status")).to_have_text("Completed")
    page.goto(f"{url}/admin/moderation/queue/{report['case_id']}/")
    expect(page.locator("#evidence")).to_contain_text("Its text was erased.")
    expect(page.locator("#evidence")).not_to_contain_text("market.example")


def test_private_case_that_stays_open_is_read_once(processes, page):
    record(item("m1", {"text": "Between us"}, kind="message", private=True))
    desk, url = Desk(), processes.serve().url
    processes.start("relay")
    desk.report(target="m1", target_type=ITEM)
    log_in(page, url, staff_with("moderator"))
    page.goto(f"{url}/admin/moderation/queue/")
    page.get_by_role("link", name="(private)").click()
    expect(page.locator("#evidence blockquote")).to_have_text("Between us")
    desk.report("u3", "m1", ITEM, reason="threat")
    expect(page.locator("#story")).to_contain_text("threat")
    expect(page.locator("#evidence blockquote")).to_have_text("Between us")
    assert Reading.objects.count() == 1
