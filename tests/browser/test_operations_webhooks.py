from threading import Event

import pytest
from playwright.sync_api import expect

from ledger.delivery import retries, services, turns
from ledger.log import relay, tree
from ledger.recorder import record
from tests.support.accounts import as_operator, staff_with
from tests.support.background import in_thread, wait_for
from tests.support.browser import log_in
from tests.support.delivery import deliver, skip_the_wait
from tests.support.facts import edit, post
from tests.support.receiver import LOOPBACK, Receiver


@pytest.fixture
def admin(processes, page):
    """The admin's URL, with an operator logged in."""
    url = processes.serve(MODLEDGER_WEBHOOK_NETWORKS=LOOPBACK).url
    log_in(page, url, staff_with("operator"))
    return f"{url}/admin"


@as_operator()
def webhook_to(url):
    return services.create_subscription(url=url, event_types=["post.*"])


def test_mistyped_event_type_is_warned_of_and_corrected(admin, page, receiver):
    page.goto(f"{admin}/subscribers/do/add")
    page.fill("[name=url]", receiver.url)
    page.fill("[name=event_types]", "post.update, <b>x")
    page.fill("[name=position]", "0")
    page.get_by_role("button", name="Add a webhook").click()
    expect(page.get_by_text("Did you mean post.updated?")).to_be_visible()
    page.get_by_role("link", name="Go to the webhook").click()
    expect(page.locator(".ml-heading h2")).to_contain_text("Matches nothing")
    expect(page.get_by_text("<b>x matches no built-in event type")).to_be_visible()

    record(post(), edit())
    deliver()
    page.get_by_role("link", name="Edit").click()
    page.fill("[name=event_types]", "post.updated")
    page.get_by_role("button", name="Edit").click()
    expect(page.get_by_text("The webhook is changed. 1 event to send.")).to_be_visible()
    deliver()
    page.reload()
    expect(page.locator(".ml-heading h2")).to_contain_text("Up to date")
    assert receiver.places == [("p1", 2)]


def test_moving_a_webhook_says_that_personal_fields_stop_and_shows_its_new_secret(admin, page, receiver):
    page.goto(f"{admin}/subscribers/{webhook_to(receiver.url).id}/do/change/?url={receiver.url}")
    expect(page.get_by_text("Going on turns them off")).to_be_visible()
    expect(page.locator("[name=url]")).to_be_empty()
    with Receiver() as other:
        page.fill("[name=url]", other.url)
        page.get_by_role("button", name="Edit").click()
        expect(page.get_by_text("Its messages leave out personal fields")).to_be_visible()
        record(post())
        deliver()
    assert len(other.verified(page.locator("pre").inner_text())) == 1
    assert other.accepted[0]["withheld"] == ["body"]


def test_two_webhooks_on_one_host_have_different_titles(admin, page, receiver):
    for name in ("posts", "reports"):
        webhook_to(f"{receiver.url}/{name}")
    titles = set()
    for name in ("posts", "reports"):
        page.goto(f"{admin}/subscribers/")
        page.get_by_role("row").filter(has_text=f"/hook/{name}").get_by_role("link").click()
        expect(page.get_by_text("Failed attempts")).to_be_visible()
        titles |= {page.title(), page.locator(".ml-heading h2").inner_text()}
    assert len(titles) == 4


def test_rewind_to_a_later_position_says_what_it_would_drop(admin, page, receiver):
    webhook = webhook_to(receiver.url)
    record(post("p1"), post("p2"), post("p3"))
    services.pause(subscriber_id=webhook.id)
    relay.seal()
    page.goto(f"{admin}/subscribers/{webhook.id}/do/rewind/")
    page.fill("[name=position]", str(tree.size() - 2))
    page.get_by_role("button", name="Rewind").click()
    expect(page.get_by_role("alert")).to_contain_text("it would never get 2 events")
    page.get_by_label("Skip unsent events").check()
    page.get_by_role("button", name="Rewind").click()
    expect(page.get_by_text("skipping 2 events. 1 event to send once the subscriber is resumed.")).to_be_visible()


def test_retry_in_progress_reads_as_one(monkeypatch, admin, page, receiver):
    monkeypatch.setattr(retries, "FIRST_SECONDS", 600)
    webhook, looked = webhook_to(receiver.url), Event()
    receiver.answer = lambda data: 500
    record(post())
    deliver(failing=True)
    receiver.answer = lambda data: looked.wait(30) and 204
    skip_the_wait()
    turn = in_thread(lambda: turns.take(webhook.id))
    wait_for(lambda: len(receiver.requests) == 2)
    page.goto(f"{admin}/subscribers/{webhook.id}/")
    looked.set()
    assert turn.result(30)
    row = page.get_by_role("row").filter(has_text="post.created")
    expect(row).to_contain_text("being tried now")
    expect(row).to_contain_text("It answered 500.")
