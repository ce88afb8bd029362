from playwright.sync_api import expect

from ledger.recorder import record
from moderation.models import Suspension
from tests.support.accounts import staff_with
from tests.support.background import run_jobs
from tests.support.browser import log_in
from tests.support.facts import member

SAVED_BY_EXCEL = (
    "Bans;;;;;\r\nExternal ID;Action;Target type;Target ID;Decided at;Reason\r\n"
    "1;Suspend;User;u1;01.02.2019 14:30;<b>Beleidigung</b>\r\n;;;;;\r\n2;Warn;User;u1;2018-12-25;\r\n"
).encode("utf-8-sig")


def test_owner_previews_a_spreadsheet_settles_its_dates_and_finds_the_ban_on_the_record(processes, page):
    def preview():
        page.set_input_files("[name=file]", {"name": "bans.csv", "mimeType": "text/csv", "buffer": SAVED_BY_EXCEL})
        page.get_by_role("button", name="Preview past decisions").click()
        expect(page.locator("#job")).to_be_visible()
        run_jobs()

    record(member("u1", "ada"))
    url = processes.serve().url
    log_in(page, url, staff_with("owner"))
    page.goto(f"{url}/admin/moderation/suspension/")
    page.get_by_role("link", name="Import past decisions").click()
    preview()
    expect(page.locator("#bad-rows")).to_contain_text("01.02.2019 is ambiguous. Set “Date order”")
    page.get_by_role("link", name="Upload again").click()
    page.get_by_label("Date order").select_option("day-first")
    page.get_by_label("Time zone").select_option("Europe/Berlin")
    preview()
    expect(page.locator("#first-rows")).to_contain_text("1 Feb 2019, 13:30")
    page.set_viewport_size({"width": 375, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth <= 375")
    assert not Suspension.objects.exists()
    page.get_by_role("button", name="Import 2 decisions").click()
    expect(page.get_by_role("heading", name="Import past decisions", level=2)).to_be_visible()
    run_jobs()
    expect(page.locator("#job")).to_contain_text("Imported 2 new decisions")

    page.goto(f"{url}/admin/moderation/record/u1/")
    expect(page.locator("#record")).to_contain_text("suspended indefinitely")
    expect(page.locator("#rows li").first).to_contain_text("decided elsewhere")
    page.get_by_role("link", name="Indefinite suspension").click()
    expect(page.locator("#elsewhere")).to_contain_text("<b>Beleidigung</b>")
