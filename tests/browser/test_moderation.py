from playwright.sync_api import expect

from ledger.recorder import record
from moderation.models import Action, Case
from moderation.services import rules
from tests.support.accounts import staff_with
from tests.support.background import drift
from tests.support.browser import log_in
from tests.support.facts import member, post, thread
from tests.support.moderating import Desk


def press(page, *keys):
    page.wait_for_load_state()
    for key in keys:
        page.keyboard.press(key)


def test_case_is_worked_by_keyboard_from_report_to_overturned_appeal(processes, page):
    record(member("u1", "ada"), thread(), post("p1", "Buy my <b>pills</b>"), post("p2", "A fair point", "u3"))
    rules.save(id="spam", title="No spam", text="Do not advertise.")
    desk, url = Desk(), processes.serve().url
    desk.report("u2", reason="ads"), desk.report("u4", reason="ads"), desk.report("u2", "p2")
    log_in(page, url, staff_with("moderator"))
    page.goto(f"{url}/admin/moderation/queue/")

    press(page, "n")
    expect(page.locator("#content blockquote")).to_have_text("Buy my <b>pills</b>")
    press(page, "c")
    page.keyboard.type("should he be hidden")
    expect(page.locator("[name=choice]:checked")).to_have_count(0)
    press(page, "Enter")
    expect(page.locator("#story")).to_contain_text("should he be hidden")
    press(page, "d", "h", "s", "2")
    expect(page.locator("[name=choice]:checked")).to_have_count(2)
    expect(page.locator("#reason")).to_have_value(
        "A moderator reviewed your post and found that it breaks the rule “No spam”."
    )
    press(page, "Enter")

    expect(page.locator("#content blockquote")).to_have_text("A fair point")
    assert (desk.state()["hidden"], desk.state("user", "u1")["suspended"]) == (True, True)
    assert Action.objects.get().rule == "spam"
    press(page, "d", "Enter")
    expect(page.locator("#queue-rows")).to_contain_text("The queue is clear")
    assert Case.objects.get(target_id="p2").resolution == "dismissed"

    for statement in desk.read("statements/", user_id="u1"):
        desk.appeal(statement)
    log_in(page, url, staff_with("moderator"))
    for _ in range(2):
        page.goto(f"{url}/admin/moderation/appeal/?status__exact=pending")
        page.get_by_role("link", name="It was a joke").first.press("Enter")
        expect(page.get_by_role("heading", name="Your decision")).to_be_visible()
        press(page, "o")
        page.keyboard.type("On a second look, it was a joke.")
        press(page, "Control+Enter")
        expect(page.locator("#outcome")).to_contain_text("overturned the decision")
    assert (desk.state()["hidden"], desk.state("user", "u1")["suspended"]) == (False, False)
    assert drift() == []


def test_queue_fills_by_itself_and_pages_fit_a_phone(processes, page):
    record(thread(title="W" * 300), post("p1", "W" * 3000, "w" * 300))
    desk, url = Desk(), processes.serve().url
    processes.start("relay")
    log_in(page, url, staff_with("moderator"))
    page.goto(f"{url}/admin/moderation/queue/")
    expect(page.locator("#queue-badge")).to_be_hidden()

    desk.report("r" * 300, reason="W" * 300, details="W" * 3000)
    expect(page.locator("#queue-rows li")).to_have_count(1)
    expect(page.locator("#queue-badge")).to_have_text("1")
    expect(page.locator("#queue-tabs")).to_contain_text("Unclaimed 1")

    page.set_viewport_size({"width": 390, "height": 800})
    too_wide = "[...document.querySelectorAll('.ml-card, .ml-card *')].some(e => e.getBoundingClientRect().right > 390)"
    page.reload()
    assert not page.evaluate(too_wide)
    press(page, "j", "Enter")
    expect(page.locator("#decision")).to_be_visible()
    press(page, "s")
    assert not page.evaluate(too_wide)
