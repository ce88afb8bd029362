from playwright.sync_api import expect

from ledger.recorder import record
from tests.support.accounts import staff_with
from tests.support.background import wait_for
from tests.support.browser import log_in, send
from tests.support.database import count_events
from tests.support.facts import post
from tests.support.moderating import Desk
from tests.support.uploads import now, pending, picture, quarantined, scanned, stored_keys


def test_moderator_works_through_the_gallery_with_a_real_worker(processes, page):
    harmless, advert = quarantined(picture(seed=1), "harmless.png"), quarantined(name="advert.png")
    copy = pending(name="copy.png", owner="u2")
    processes.start("worker")
    log_in(page, processes.serve().url, staff_with("moderator"))
    wait_for(lambda: now(copy).status == "available")

    def tile(name):
        return page.locator(".ml-files article", has_text=name)

    def command(name, label, **fields):
        tile(name).get_by_role("link", name=label).click()
        send(page, label, **fields)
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
    command("harmless.png", "Release", reason="It is only a plant")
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

    page.route("**/blurred/", lambda route: route.fulfill(status=503, json={"detail": "Correct the <b>setting."}))
    page.reload()
    expect(page.get_by_role("alert")).to_have_text("The pictures cannot be shown. Correct the <b>setting.")


def test_photo_is_hidden_alone_then_quarantined_blocked_released_and_unblocked(processes, page):
    record(post())
    photo, desk, url = scanned(picture("HEIF"), "photo.heic", post_id="p1"), Desk(), processes.serve().url
    case_id = desk.report(target=photo.id, target_type="attachment")["case_id"]
    log_in(page, url, staff_with("moderator"))
    body = page.locator("body")

    def command(label, **fields):
        page.get_by_role("link", name=label, exact=True).last.click()
        send(page, label, **fields)

    page.goto(f"{url}/admin/moderation/queue/{case_id}/")
    expect(page.locator(".ml-files img")).to_have_js_property("naturalWidth", 64)
    page.get_by_text("Hide attachment").click()
    send(page, "Decide and stay")
    expect(page.locator(".ml-files")).to_contain_text("Withheld from the platform while it is hidden.")
    assert not desk.state()["hidden"]

    command("Quarantine", reason="It shows a price list")
    command("Block this hash")
    page.locator("#record").get_by_role("link", name="Hide attachment").first.click()
    expect(page.locator("dt:text-is('Facts') + dd")).to_have_text("It shows a price list")
    expect(page.locator("dt:text-is('Appeal') + dd")).to_contain_text("You can appeal")

    page.goto(f"{url}/admin/quarantine/")
    expect(body).to_contain_text("No file in quarantine is waiting for review.")
    page.get_by_role("link", name="Blocked", exact=True).click()
    page.get_by_role("link", name="Release").click()
    expect(page.locator("form.ml-card")).to_contain_text("A moderator blocked this file")
    expect(page.locator("form.ml-card")).to_contain_text("unless it, its post or its thread is hidden")
    send(page, "Release", reason="It is a menu")
    expect(body).to_contain_text("The platform still cannot fetch it")
    expect(body).to_contain_text("Its hash is still blocked")

    page.goto(f"{url}/admin/attachments/attachment/{photo.id}/change/")
    page.get_by_role("link", name="the hash is unblocked").click()
    command("Unblock")
    expect(body).to_contain_text("The hash is no longer blocked.")
    page.get_by_role("link", name="History").click()
    expect(page.locator(".ml-timeline li").first).to_contain_text("unblocked the hash")
    page.get_by_role("link", name="Blocked hashes").click()
    expect(page.locator("#empty")).to_have_text("There are no blocked hashes.")
