from playwright.sync_api import expect

from ledger.recorder import record
from moderation.models import Action, Case
from moderation.services import rules
from tests.support import uploads
from tests.support.accounts import staff_with
from tests.support.background import drift, in_thread
from tests.support.browser import log_in, send
from tests.support.database import count_events
from tests.support.delivery import deliver
from tests.support.facts import ago, member, post, thread
from tests.support.moderating import Desk, done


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
    # A live update can show the note before its own answer has emptied the box, which would take the next keys.
    expect(page.get_by_label("Internal note")).to_have_value("")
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


def test_case_on_hidden_content_offers_restore_and_a_dismissal_asks_about_it(processes, page):
    record(member("u1", "ada"), thread(), post("p1", "A fair point"))
    desk, url = Desk(), processes.serve().url
    desk.act(), desk.suspend(), desk.report()
    log_in(page, url, staff_with("moderator"))
    page.goto(f"{url}/admin/moderation/queue/")
    press(page, "n")
    expect(page.locator("#standing")).to_contain_text("Hide post p1")
    expect(page.get_by_label("Restore post")).to_be_visible()
    expect(page.get_by_label("Hide post")).to_have_count(0)
    expect(page.get_by_label("Keep it hidden")).to_be_hidden()
    press(page, "d", "Enter")
    expect(page.get_by_role("alert")).to_contain_text("Say whether to restore it")
    press(page, "y", "Enter")
    expect(page.locator("body")).to_contain_text("dismissed. The post is restored.")
    assert not desk.state()["hidden"]


def test_decision_form_keeps_its_words_through_a_note_a_change_of_rule_and_a_look_at_the_picture(processes, page):
    record(member("u1", "ada"), thread(), post())
    rules.save(id="spam", title="No spam", text="Do not advertise.")
    picture, desk, url = uploads.quarantined(post_id="p1"), Desk(), processes.serve().url
    desk.report(target=picture.id, target_type="attachment", reason="ads")
    log_in(page, url, staff_with("moderator"))
    page.goto(f"{url}/admin/moderation/queue/")
    press(page, "n")
    page.fill("#reason", "It shows a price list, against “Community guidelines”.")
    press(page, "Escape", "w", "2")
    for note in ("First note", "Second note"):
        page.get_by_label("Internal note").fill(note)
        page.keyboard.press("Enter")
        expect(page.locator("#story")).to_contain_text(note)
        expect(page.get_by_label("Internal note")).to_have_value("")
    with page.expect_response("**/thumbnail/"):
        page.get_by_role("button", name="without the blur").click()
    assert count_events("attachment.opened") == 1
    page.get_by_role("button", name="Decide and stay").click()
    expect(page.locator("#outcome")).to_contain_text("It shows a price list, against “No spam”.")


def test_spammer_is_removed_from_a_case_and_brought_back_from_their_record(processes, page):
    record(member("u1", "ada"), thread(), post("p1", "Buy my pills"), post("p2", "No, thanks", "u3"))
    desk, url = Desk(), processes.serve().url
    desk.report()
    log_in(page, url, staff_with("moderator"))
    page.goto(f"{url}/admin/moderation/queue/")
    press(page, "n")
    page.get_by_label("Internal note").fill("Looks bought")
    page.keyboard.press("Enter")
    expect(page.locator("#story")).to_contain_text("Looks bought")
    case_url = page.url
    page.get_by_role("link", name="A spammer").click()
    expect(page.locator("#spam")).to_contain_text("Threads: 1.")
    expect(page.locator("#spam")).to_contain_text("1 post by others")
    page.fill("[name=reason]", "Adverts")
    page.get_by_role("button", name="Hide everything and suspend").click()
    expect(page.locator("body")).to_contain_text("Hid 2 things. The member is suspended indefinitely.")

    page.goto(f"{url}/admin/moderation/record/u1/")
    expect(page.locator("#rows li")).to_have_count(3)
    page.get_by_role("link", name="in a bulk action").first.click()
    page.get_by_role("link", name="Reverse all").click()
    page.fill("[name=reason]", "A mistake")
    page.get_by_role("button", name="Reverse all").click()
    expect(page.locator("body")).to_contain_text("The bulk action is reversed. The member is not suspended.")
    assert not desk.state("thread", "t1")["hidden"]

    page.goto(f"{url}/admin/moderation/queue/?tab=mine")
    press(page, "j", "Enter")
    page.wait_for_url(case_url)
    expect(page.locator("#story")).to_contain_text("Looks bought")
    expect(page.locator("#record dd")).to_have_text(["1", "1", "0"])


def test_undoing_shows_what_stands_before_and_what_came_of_it_after(processes, page):
    record(member("u1", "ada"), thread(), post())
    desk, url = Desk(), processes.serve().url
    first, _ = desk.act(), desk.suspend()
    done(desk.resolve(desk.report(), actions=["hide", "suspend"], reason="An advert"))
    appeal = desk.appeal(desk.read("actions/", action="hide")[0])
    log_in(page, url, staff_with("moderator"))

    page.goto(f"{url}/admin/moderation/appeal/{appeal['id']}/change/")
    expect(page.locator("section", has_text="Decided with it").last).to_contain_text("Indefinite suspension")
    expect(page.locator("#standing")).to_contain_text("Hide post p1")
    page.get_by_label("also undo what was decided with it").check()
    press(page, "o")
    page.keyboard.type("It was a joke")
    press(page, "Control+Enter")
    expect(page.locator("#outcome")).to_contain_text("The post stays hidden")
    expect(page.locator("#outcome")).to_contain_text("still suspended indefinitely")

    moot = desk.appeal(first)
    desk.act("restore")
    page.goto(f"{url}/admin/moderation/appeal/{moot['id']}/change/")
    expect(page.locator("form.mod-decision")).to_contain_text("The action was already lifted.")
    expect(page.locator("[value=upheld]")).to_have_count(0)
    expect(page.locator("#record dd").nth(2)).to_have_text("1")

    desk.suspend()
    page.get_by_role("link", name="All decisions, appeals and cases").click()
    for others, outcome in ((1, "The member is still suspended indefinitely."), (0, "The member is not suspended.")):
        page.get_by_role("link", name="Revoke").first.click()
        expect(page.get_by_role("button", name="Revoke")).to_be_visible()
        expect(page.locator("#standing")).to_have_count(others)
        send(page, "Revoke", reason="A mistake")
        expect(page.locator("body")).to_contain_text(f"The suspension is revoked. {outcome}")
    expect(page.locator("#record dd").nth(2)).to_have_text("0")
    for tab, statuses in (("Appeals", ["pending", "overturned"]), ("Cases", ["upheld"])):
        page.get_by_label("The record").get_by_role("link", name=tab).click()
        expect(page.locator("#rows .ml-badge")).to_have_text(statuses)


def test_reporters_appeal_reopens_the_case_for_all_and_its_lock_spares_the_threads_starter(processes, page):
    record(member("u1", "ada"), member("u3", "cy", occurred_at=ago(days=4000)), thread(), post("p2", "Rude", "u3"))
    desk, url = Desk(), processes.serve().url
    reports = {reporter: desk.report(reporter, "p2") for reporter in ("u2", "u4")}
    done(desk.resolve(reports["u2"], "duplicate"))
    for reporter, report in reports.items():
        desk.appeal(report, reporter)
    log_in(page, url, staff_with("moderator"))

    page.goto(f"{url}/admin/moderation/appeal/")
    page.get_by_role("link", name="It was a joke").first.click()
    expect(page.get_by_text("was closed with no action, as “duplicate”")).to_be_visible()
    page.get_by_text("reopen the case for all its reporters").click()
    send(page, "Decide", reason="It is rude")
    expect(page.locator("#outcome")).to_contain_text("The case is open again, with all of its reports.")
    expect(page.locator("a[href*='/admin/identity/staff/']")).to_have_count(0)
    page.goto(f"{url}/admin/moderation/appeal/?status__exact=pending")
    expect(page.locator("#empty")).to_contain_text("No appeals match.")
    page.goto(f"{url}/admin/moderation/suspension/")
    expect(page.locator("#empty")).to_have_text("There are no suspensions.")

    page.goto(f"{url}/admin/moderation/queue/")
    press(page, "n")
    expect(page.locator(".mod-title")).to_contain_text("2 reporters")
    press(page, "l")
    send(page, "Decide and stay")
    expect(page.locator("#record")).to_contain_text("cy joined 10 years ago")
    expect(page.locator("#record dd").nth(2)).to_have_text("1")
    page.locator("#outcome").get_by_role("link", name="Lock thread").click()
    expect(page.get_by_text("decided this about cy")).to_be_visible()
    expect(page.get_by_text("The thread that you posted in was closed")).to_be_visible()
    page.goto(f"{url}/admin/moderation/record/u1/")
    expect(page.locator("#rows")).to_have_text("No decisions.")


def test_filing_a_report_says_when_it_is_a_repeat_or_its_reporter_is_muted(processes, page):
    record(member("u2", "bo"), post(), post("p2"))
    url = processes.serve().url
    log_in(page, url, staff_with("owner"))

    def file(target):
        page.goto(f"{url}/admin/moderation/report/do/file")
        send(page, "File a report", reporter_id="u2", target_id=target, reason="spam")
        return expect(page.locator("body"))

    file("p1").to_contain_text("The report is filed.")
    file("p1").to_contain_text("nothing new is filed")
    page.goto(f"{url}/admin/identity/member/u2/change/")
    page.get_by_role("link", name="Mute as a reporter").click()
    send(page, "Mute", reason="Floods the queue")
    expect(page.locator(".ml-heading h2")).to_have_text("Muting of member bo (u2)")
    file("p2").to_contain_text("opens no case")


def test_next_returns_to_ones_own_case_and_a_takeover_is_told(processes, page):
    record(member("u1", "ada"), thread(), post())
    desk, url = Desk(), processes.serve().url
    report, _ = desk.report(), desk.report(target="t1", target_type="thread")
    log_in(page, url, staff_with("moderator"))
    for _ in range(2):
        page.goto(f"{url}/admin/moderation/queue/")
        press(page, "n")
        page.wait_for_url(f"**/{report['case_id']}/")
    done(desk.ben.post(f"cases/{report['case_id']}/assign/", {"takeover": True}))
    in_thread(deliver).result(30)
    page.goto(f"{url}/admin/notifications/")
    expect(page.locator("#inbox")).to_contain_text("took over a case of yours")
