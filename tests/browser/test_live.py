from playwright.sync_api import expect

from ledger.log import relay
from ledger.recorder import record
from tests.support.accounts import staff_with
from tests.support.browser import log_in
from tests.support.delivery import deliver
from tests.support.facts import member, post, thread


def test_open_queue_and_badge_follow_the_ledger_without_a_reload_and_across_a_restart(processes, page, api):
    record(member(), thread(), post("p1", "Cheap watches here"), post("p2", "Cheaper watches there"), post("p3"))
    web, moderator, platform = processes.serve(), staff_with("moderator"), api("platform")
    log_in(page, web.url, moderator)
    page.get_by_role("link", name="Queue").first.click()
    expect(page.locator("#queue-rows")).to_contain_text("The queue is clear")
    expect(page.locator("html")).to_have_attribute("data-live-state", "connected")
    page.evaluate("window.neverReloaded = true")
    badge = page.locator("[data-live-count]")
    expect(badge).to_be_hidden()

    def report(post_id):
        body = {"target_type": "post", "target_id": post_id, "reporter_id": "u2", "reason": "spam"}
        filed = platform.post("reports/", body).json()
        relay.seal()
        return filed["id"]

    first = report("p1")
    expect(page.locator("#queue-rows")).to_contain_text("Cheap watches here")
    page.get_by_role("link", name="Cheap watches here").focus()

    assigned = api("owner").post(f"reports/{first}/assign/", {"assigned_moderator_user_id": moderator.id})
    assert assigned.status_code == 200, assigned.content
    deliver()
    expect(badge).to_have_text("1")
    expect(badge).to_be_visible()

    web.terminate()
    assert web.wait(30) == 0
    expect(page.locator("html")).to_have_attribute("data-live-state", "disconnected")
    report("p2")
    processes.start("web", "--port", web.url.rpartition(":")[2])
    expect(page.locator("#queue-rows")).to_contain_text("Cheaper watches there")
    expect(page.get_by_role("link", name="Cheap watches here")).to_be_focused()
    assert page.evaluate("window.neverReloaded")

    page.get_by_role("link", name="Notifications").click()
    page.get_by_role("button", name="Open").click()
    expect(page.locator("#story")).to_be_visible()
    expect(badge).to_be_hidden()

    # A page with nothing live on it but the sidebar is not fetched again.
    page.goto(f"{web.url}/admin/find/")
    fetched = []
    page.on("request", lambda request: request.resource_type == "fetch" and fetched.append(request.url))
    report("p3")
    expect(page.locator("#queue-badge")).to_have_text("3")
    assert set(fetched) == {f"{web.url}/admin/live/badges/"}
