from playwright.sync_api import expect

from tests.support.accounts import staff_with
from tests.support.background import wait_for
from tests.support.browser import log_in
from tests.support.database import count_events
from tests.support.uploads import now, pending, picture, quarantined, stored_keys


def test_moderator_works_through_the_gallery_with_a_real_worker(processes, page):
    harmless, advert = quarantined(picture(seed=1), "harmless.png"), quarantined(name="advert.png")
    copy = pending(name="copy.png", owner="u2")
    processes.start("worker")
    log_in(page, processes.serve().url, staff_with("moderator"))
    wait_for(lambda: now(copy).status == "available")

    def tile(name):
        return page.locator(".ml-files article", has_text=name)

    def command(name, label, reason=None):
        tile(name).get_by_role("link", name=label).click()
        if reason:
            page.fill("[name=reason]", reason)
        page.get_by_role("button", name=label).click()
        page.wait_for_url("**/admin/quarantine/*")

    page.locator("a[href='/admin/quarantine/']").first.click()
    image = tile("harmless.png").locator("img")
    expect(image).to_have_css("filter", "blur(12px)")
    expect(image).to_have_js_property("naturalWidth", 64)
    assert count_events("attachment.opened") == 0
    with page.expect_response("**/thumbnail/") as sharp:
        tile("harmless.png").get_by_role("button").click()
    expect(image).to_have_css("filter", "none")
    expect(tile("advert.png").locator("img")).to_have_css("filter", "blur(12px)")
    assert (sharp.value.status, count_events("attachment.opened")) == (200, 1)

    command("harmless.png", "Rescan")
    wait_for(lambda: count_events("attachment.scanned") == 4)
    command("harmless.png", "Release", "It is only a plant")
    wait_for(lambda: now(harmless).status == "available")
    command("advert.png", "Block this hash")
    wait_for(lambda: now(copy).status == "quarantined")
    page.get_by_role("link", name="Blocked", exact=True).click()
    command("advert.png", "Delete")
    wait_for(lambda: not now(advert).stored)
    assert advert.object_key not in stored_keys()

    page.reload()
    expect(page.locator(".ml-files article h3")).to_have_text(["copy.png"])
    expect(tile("copy.png")).to_contain_text("blocklist")
