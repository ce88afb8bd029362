from playwright.sync_api import expect

from ledger.recorder import record
from moderation.content.models import Post
from tests.support.accounts import staff_with
from tests.support.automating import judged
from tests.support.background import run_jobs
from tests.support.browser import log_in, send
from tests.support.facts import post


def test_moderator_drafts_rehearses_activates_sees_it_brake_and_undoes_it(processes, page):
    def choose(command):
        page.get_by_role("link", name=command, exact=True).click()

    record(post("old", "<b>Casino</b> bonus"), post("fine"))
    url = processes.serve().url
    log_in(page, url, staff_with("moderator"))
    page.goto(f"{url}/admin/automation/automation/")
    choose("Draft an automation")
    page.get_by_label("Hide it").check()
    expect(page.locator("[name=words2_text]")).to_be_hidden()
    page.fill("[name=words_text]", "casino, poker")
    page.select_option("[name=words2_role]", label="Must not hold")
    send(page, "Draft an automation", name="No gambling", words2_text="film", brake_percent="2")
    expect(page.locator("#sentence")).to_contain_text(
        "the text has “casino” or “poker” and the text does not have “film”: report it and hide it."
    )
    own_page = page.url

    choose("Rehearse")
    send(page, "Rehearse")
    run_jobs()
    expect(page.locator("#rehearsal")).to_contain_text("of 2 events")
    expect(page.locator("#job")).to_contain_text("<b>Casino</b> bonus")

    page.goto(own_page)
    choose("Activate")
    expect(page.locator("#latest-rehearsal")).to_contain_text("matched 1 of 2 events")
    send(page, "Activate")
    judged(*(post(f"p{n}", "Poker tonight") for n in range(3)))
    page.reload()
    expect(page.locator("#status")).to_have_text("braked")
    assert Post.objects.filter(hidden=True).count() == 2

    choose("Undo")
    send(page, "Undo")
    expect(page.locator("#reversed")).to_contain_text("2 of 2 decisions")
    assert not Post.objects.filter(hidden=True).exists()
