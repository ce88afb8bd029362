import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from ledger.publication.api import publish
from ledger.recorder import record
from tests.support.accounts import staff_with
from tests.support.background import wait_for
from tests.support.browser import log_in
from tests.support.facts import member, post, thread
from tests.support.members import URL, located, own_page, profile
from tests.support.moderating import Desk
from tests.support.smtp import links_in

PHONE = {"width": 360, "height": 740}


@pytest.fixture
def check(page, tmp_path):
    """Passes a page that axe finds no fault with, that fits the phone, and that has no script."""
    axe = Axe()

    def run(name):
        page.screenshot(path=tmp_path / f"{name}.png", full_page=True)
        assert page.evaluate("[document.scripts.length, document.documentElement.scrollWidth]") == [0, PHONE["width"]]
        results = axe.run(page)
        assert not results.violations_count, f"{name}: {results.generate_report()}"

    return run


def test_strangers_notice_leads_to_a_decision_an_appeal_by_mail_and_both_pages_show_it(processes, page, mailbox, check):
    record(member(), profile(email="author@mail.example", language="de"), thread(), post(), located())
    server = processes.serve()
    url = server.url
    processes.start("relay")
    worker = processes.start("worker", MODLEDGER_LOCAL_URL=url, **mailbox.environment)
    page.set_viewport_size(PHONE)
    page.goto(f"{url}/notice/")
    check("closed")
    publish(notices=True)
    page.reload()
    check("form")
    page.get_by_label("Web address").fill(URL)
    page.get_by_label("What is it about?").select_option(label="A scam or fraud")
    page.get_by_label("Why is it illegal").fill("These are <b>stolen</b>.")
    page.get_by_label("I believe in good faith").check()
    page.get_by_role("button", name="Send the notice").click()
    expect(page.get_by_role("alert")).to_contain_text("Your name")
    check("form-with-errors")
    page.get_by_label("Your name").fill("Nora Quist")
    page.get_by_label("Your e-mail address").fill("nora@mail.example")
    page.get_by_role("button", name="Send the notice").click()
    expect(page.locator("#outcome")).to_contain_text("Moderators have not decided yet.")
    expect(page.get_by_text("These are <b>stolen</b>.")).to_be_visible()
    check("receipt")
    (notifiers_link,) = links_in(wait_for(lambda: mailbox.to("nora@mail.example"), 90)[0])
    assert notifiers_link == page.url

    log_in(page, url, staff_with("moderator"))
    page.goto(f"{url}/admin/moderation/queue/")
    page.get_by_role("link", name="Bikes, no questions asked").click()
    page.get_by_text("Hide post").click()
    page.get_by_role("button", name="Decide and stay").click()
    expect(page.get_by_text("The post is hidden.")).to_be_visible()
    page.context.clear_cookies()
    page.goto(notifiers_link)
    expect(page.locator("#outcome")).to_contain_text("decided to take action")

    (authors_link,) = links_in(wait_for(lambda: mailbox.to("author@mail.example"))[0])
    page.goto(authors_link)
    expect(page.locator("#outcome")).to_contain_text("Ihr Inhalt (Beitrag) wurde für andere Mitglieder ausgeblendet.")
    expect(page.locator("body")).not_to_contain_text("Nora")
    check("decision")
    page.get_by_label("Warum ist die Entscheidung falsch?").fill("Es sind meine Räder.")
    page.get_by_role("button", name="Beschwerde senden").click()
    expect(page.locator("#outcome")).to_contain_text("Ihre Beschwerde wartet")

    desk = Desk()
    desk.judge(*desk.read("appeals/"))
    wait_for(lambda: "Über Ihre Beschwerde wurde entschieden" in mailbox.subjects("author@mail.example"))
    page.emulate_media(color_scheme="dark")
    page.reload()
    expect(page.locator("#outcome")).to_contain_text("Ihre Beschwerde hatte Erfolg.")
    check("decision-overturned")
    page.emulate_media(color_scheme="light")
    page.goto(notifiers_link)
    expect(page.locator("#outcome")).to_contain_text("Moderators took action, and later undid it.")
    check("notice-decided")

    page.goto(own_page(desk).replace("http://testserver", url))
    page.get_by_role("link", name="Français").click()
    expect(page.get_by_text("Votre recours a abouti.")).to_be_visible()
    check("member")
    with page.expect_navigation():
        page.get_by_role("button", name="Demander une copie").click()
    download = page.get_by_role("button", name="Télécharger la copie")
    wait_for(lambda: page.reload() and download.count())
    with page.expect_download() as saved:
        download.click()
    assert saved.value.suggested_filename == "data.zip"
    page.goto(authors_link[:-1])
    check("gone")
    assert authors_link[-40:] not in server.log.read_text() + worker.log.read_text()
