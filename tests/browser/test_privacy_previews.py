"""What the privacy pages say before and after an act."""

import re
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from attachments import services as attachments
from attachments.storage import removal
from ledger.jobs.models import Job
from ledger.recorder import record
from privacy.services import policies
from tests.support import uploads
from tests.support.accounts import staff_with
from tests.support.background import run_jobs
from tests.support.browser import log_in, send
from tests.support.facts import ago, edit, fact, member, order, post, thread
from tests.support.moderating import Desk
from tests.support.privacy import erased, exported, hold, requested

NAME = "<i>ada</i>"


@pytest.fixture
def visit(processes, page):
    """Opens a page under `/admin/privacy/` as somebody with a role."""
    then = {"occurred_at": ago(days=100)}
    record(member("u1", NAME), member("u2", "bo"), thread(**then))
    record(*(post(f"p{n}", f"Words of post {n}", **then) for n in (1, 2, 3)))
    record(edit("p1", "Tidied words", actor_id="u2", metadata={"ip": "bo-at-work"}, **then))
    url = processes.serve().url

    def visit(path, role="privacy_officer"):
        log_in(page, url, staff_with(role))
        page.goto(f"{url}/admin/privacy/{path}")

    return visit


def local(**span):
    return f"{ago(**span):%Y-%m-%dT%H:%M}"


def delete_posts(*post_ids):
    record(*(fact("post.deleted", post_id, occurred_at=ago(days=40)) for post_id in post_ids))


def test_policys_preview_lists_what_goes_what_stays_and_what_goes_along(visit, page):
    Desk().report(target="p2")
    delete_posts("p1", "p2", "p3")
    hold("post", "p3")
    exported()
    policies.draft(subject="deleted_posts", days=30)
    visit("policy/deleted_5Fposts/change/", "owner")
    expect(page.locator("#due tr")).to_have_text(
        [re.compile(rf"^\s*p1\s+Post, created .+Tidied words by {NAME}\s*$", re.DOTALL)]
    )
    expect(page.locator("#due")).to_contain_text("1 finished export of the members concerned would be removed too")
    expect(page.locator("#disputed tr")).to_contain_text(["Words of post 2"])
    expect(page.locator("#held tr")).to_contain_text(["Hold on post p3"])

    visit("policy/deleted_5Fposts/do/activate/", "operator")
    expect(page.locator("#due h3")).to_have_text("With 30 days, 1 would go now")
    expect(page.locator("form .ml-table td:first-child")).to_have_text(["p1", "p2"])


def test_drafting_says_that_an_active_policy_goes_on(visit, page):
    policies.draft(subject="deleted_posts", days=30)
    policies.activate(subject="deleted_posts")
    visit("policy/do/draft", "operator")
    page.get_by_label("Erase").select_option("deleted_posts")
    page.get_by_label("After how many days").fill("7")
    page.get_by_role("button", name="Draft a policy").click()
    expect(page.get_by_text("goes on erasing after 30 days until you activate the change")).to_be_visible()
    expect(page.locator("#status")).to_have_text("Active")
    expect(page.locator("#change")).to_contain_text("After 7 days")
    page.get_by_role("link", name="Activate").click()
    expect(page.locator("form h2")).to_contain_text("a change to 7 is drafted")
    send(page, "Activate", days="70")
    expect(page.get_by_role("alert")).to_contain_text("The policy says 7 days, not 70.")


def test_requests_are_listed_by_name_with_the_soonest_due_first(visit, page):
    erased("post", "p3")
    requested("user", "u2", received_at=ago(days=20))
    requested()
    visit("deletion/do/request?resource_type=user&resource_id=u1")
    page.get_by_label("Received").fill(local(days=40))
    page.get_by_role("button", name="Request a deletion").click()
    expect(page.get_by_text("A request for this was already open")).to_be_visible()
    expect(page.locator(".ml-heading h2")).to_have_text(f"Deletion of member {NAME} (u1)")
    expect(page.get_by_text("Overdue")).to_be_visible()
    expect(page.get_by_role("link", name="Extend the deadline")).to_have_count(0)
    requested("post", "p2")
    visit("deletion/")
    expect(page.locator(".field-subject")).to_have_text([f"Member {NAME} (u1)", "Member bo (u2)", "Post p2", "Post p3"])


def test_approve_page_and_certificate_count_one_post_as_one(visit, page):
    deletion, _ = requested("post", "p1"), uploads.scanned(owner="u2", post_id="p1")
    Desk().report(target="u1", target_type="user")
    visit(f"deletion/{deletion.id}/do/approve/")
    expect(page.locator("form li")).to_contain_text([f"Case on member {NAME} (u1)", "photo.png · bo"])
    expect(page.locator("#preview tbody td")).to_have_text(["Posts", "1", "0"])
    page.get_by_role("button", name="Approve and erase").click()
    expect(page.locator("#status")).to_have_text("Approved")
    run_jobs()
    page.get_by_role("link", name="Certificate").click()
    expect(page.locator("dt:text-is('Erased from') + dd")).to_have_text("Posts: 1")
    visit(f"certificates/{erased('post', 'p1').id}/")
    expect(page.locator("dt:text-is('Erased from') + dd")).to_contain_text("Nothing")


def test_release_page_says_what_it_sets_off(visit, page):
    record(post("p4", "Words of bo", "u2", occurred_at=ago(days=100)))
    file = uploads.scanned(owner="u2", post_id="p4")
    on_thread, on_post = hold("thread", "t1"), hold("post", "p2")
    attachments.delete(attachment_id=file.id)
    delete_posts("p4")
    policies.draft(subject="deleted_posts", days=30)
    policies.activate(subject="deleted_posts")
    erased()
    visit(f"hold/{on_thread.id}/do/release/")
    expect(page.get_by_text("is approved, and part of it is erased at once")).to_contain_text("Deletion of member u1")
    expect(page.locator("tr", has_text="Posts").locator("td")).to_have_text(["Posts", "2", "1"])
    expect(page.locator("section", has_text="would take 1")).to_contain_text("p4")
    expect(page.locator("section", has_text="1 deleted file would be removed")).to_contain_text(file.file_name)
    visit(f"hold/{on_post.id}/do/release/")
    expect(page.get_by_text("stays held by another hold")).to_be_visible()
    record(member("u9"))
    visit("hold/do/place?resource_type=user&resource_id=u9")
    send(page, "Place a hold", reason="A court asked", starts_at=local(days=9), ends_at=local(days=2))
    expect(page.get_by_role("alert")).to_contain_text("a hold that has ended keeps nothing")
    send(page, "Place a hold", ends_at="")
    page.get_by_role("link", name="Release").click()
    expect(page.get_by_text("releasing it erases nothing now")).to_be_visible()

    visit(f"../jobs/job/{Job.objects.get(kind=attachments.REMOVE).id}/change/", "operator")
    expect(page.locator("#job")).to_contain_text(removal.OUTCOME)


def test_exports_page_reads_as_words(visit, page):
    desk = Desk()
    record(order("o1", {"address": {"street": "<b>Elm</b> Row"}, "items": ["bell", "pump"]}, subject_id="u1"))
    delete_posts("p3")
    uploads.scanned()
    desk.appeal(desk.act())
    desk.reverse(desk.act("warn"))
    export = exported()
    visit(f"export/{export.id}/do/download/")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert re.fullmatch(r"export-.*ada.*-u1-[\d-]+\.zip", download.value.suggested_filename)
    with ZipFile(download.value.path()) as archive:
        page.set_content(archive.read("index.html").decode())
    expect(page.get_by_text("Your posts (4 entries)")).to_be_visible()
    expect(page.get_by_role("heading", name="Deleted the post")).to_be_visible()
    expect(page.locator("article", has_text="Reversed the action")).to_contain_text("A mistake")
    expect(page.locator("#withheld")).to_have_text("What is withheld, and why")
    expect(page).to_have_title(f"Your data: {NAME}")
    expect(page.locator("dt:text-is('Street') + dd")).to_have_text("<b>Elm</b> Row")
    expect(page.locator("dd li")).to_have_text(["bell", "pump"])
    assert not [word for word in ("{", "None", "erased)", "moderation_action") if word in page.inner_text("body")]
