from playwright.sync_api import expect

from ledger.identity import services
from ledger.operations.forks import services as forks
from ledger.recorder import record
from moderation.content.models import Post
from moderation.models import Suspension
from tests.support.accounts import as_operator, staff_with
from tests.support.browser import log_in
from tests.support.database import sql
from tests.support.facts import edit, fact, member, post, thread
from tests.support.moderating import Desk
from tests.support.privacy import erased


def test_forms_take_a_name_and_show_who_was_found_before_they_act(processes, page):
    record(member("u1", "Ada"), member("u2", "twin"), member("u3", "Twin"), post())
    url = processes.serve().url
    log_in(page, url, staff_with("moderator"))

    page.goto(f"{url}/admin/moderation/suspension/do/suspend")
    page.fill("[name=user_id]", "twin")
    page.fill("[name=reason]", "Adverts")
    page.get_by_role("button", name="Suspend a member").click()
    expect(page.get_by_text("Choose who you mean")).to_be_visible()
    assert not Suspension.objects.exists()
    page.get_by_role("radio", name="id u3").check()
    page.get_by_role("button", name="Suspend a member").click()
    expect(page.locator(".ml-heading h2")).to_contain_text("member Twin")
    assert Suspension.objects.get().user_id == "u3"

    page.goto(f"{url}/admin/moderation/bulk/")
    page.select_option("[name=action]", "hide")
    page.fill("[name=author_user_id]", "@ada")
    page.fill("[name=reason]", "Adverts")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("radio", name="Ada, id u1")).to_be_checked()
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Hide 1").click()
    expect(page.get_by_text("Done: 1 applied")).to_be_visible()
    assert Post.objects.get().hidden

    page.goto(f"{url}/admin/content/post/?q=ada")
    expect(page.get_by_text("Member found: Ada (id u1)")).to_be_visible()
    page.goto(f"{url}/admin/events/?q=twin")
    page.get_by_role("link", name="Twin (id u3)").click()
    expect(page.get_by_text("The history of member Twin")).to_be_visible()
    page.goto(f"{url}/admin/identity/member/ghost/change/")
    expect(page.locator(".ml-heading h2")).to_have_text("Member ghost")


def test_long_thread_is_read_whole_and_in_order_from_any_post(processes, page):
    record(member("u1", "Ada"), thread(), *[post(f"p{n:02}", f"Reply {n}") for n in range(70)])
    record(fact("post.deleted", "p12"))
    Desk().act("hide", "p11")
    erased("post", "p13")
    url = processes.serve().url
    log_in(page, url, staff_with("moderator"))

    page.goto(f"{url}/admin/content/post/p10/change/")
    page.get_by_role("link", name="Read the thread from this post").click()
    posts = page.locator("article")
    for n, text in enumerate(("Reply 10", "hidden", "deleted", "Its text was erased")):
        expect(posts.nth(n)).to_contain_text(text)
    page.get_by_role("link", name="Later posts").click()
    expect(posts.locator(".ml-text")).to_have_text([f"Reply {n}" for n in range(60, 70)])
    page.get_by_role("link", name="About this thread").click()
    expect(page.get_by_role("link", name="Read on from here")).to_be_visible()
    page.get_by_role("link", name="Read the whole thread").click()
    expect(posts.first).to_contain_text("Reply 0")


def test_history_shows_times_in_the_accounts_zone_that_give_each_edit(processes, page):
    record(post(body="First", occurred_at="2020-07-01T10:00:05.2Z"))
    record(edit(body="Second", occurred_at="2020-07-01T10:00:20.7Z"), edit(body="Third"))
    url = processes.serve().url
    log_in(page, url, staff_with("moderator"))

    page.get_by_role("link", name="Your account").click()
    page.get_by_role("link", name="Set your time zone").click()
    page.get_by_label("Time zone").select_option("Asia/Kolkata")
    page.get_by_role("button", name="Set your time zone").click()
    expect(page.locator(".ml-facts")).to_contain_text("Asia/Kolkata")
    page.goto(f"{url}/admin/content/post/p1/history/")
    shown = page.locator(".ml-timeline time").nth(1)
    expect(shown).to_have_text("1 Jul 2020, 15:30:20 IST")
    page.get_by_label("State at a time (Asia/Kolkata)").fill(shown.inner_text())
    page.get_by_role("button", name="Show").click()
    expect(page.locator(".ml-facts")).to_contain_text("Second")


def test_operator_sees_what_differs_but_no_text(processes, page):
    record(post(body="Private words"))
    forks.create(name="trial")
    record(edit(body="Other words", fork_id="trial"), fact("post.deleted", "p1", fork_id="trial"))
    sql("UPDATE content_post SET body = 'Stray words', hidden = true")
    url = processes.serve().url
    log_in(page, url, staff_with("operator"))

    page.goto(f"{url}/admin/content/post/p1/replay/")
    expect(page.locator(".ml-changes dd")).to_have_text(["Differs. Your role may not read it.", "Yes No"])
    sql("UPDATE content_post SET body = 'Private words', hidden = false")
    page.get_by_role("link", name="Forks").click()
    page.get_by_role("link", name="trial").click()
    page.get_by_role("link", name="post p1").click()
    expect(page.locator(".ml-changes dd")).to_have_text(["Differs. Your role may not read it.", "No Yes"])


def test_only_an_account_with_no_role_is_told_that_it_has_none(processes, page):
    with as_operator():
        services.define_role(name="trainee", permissions=["content.view_post"])
    url = processes.serve().url
    log_in(page, url, staff_with("trainee"))
    expect(page.locator(".ml-notice")).to_contain_text("nothing for your role: trainee")
    log_in(page, url, staff_with())
    expect(page.locator(".ml-notice")).to_contain_text("no role yet")
