"""Editing and rewinding a webhook, and what is said of it."""

import pytest
from standardwebhooks import WebhookVerificationError

from ledger.delivery import acts, services, turns
from ledger.delivery.models import CRASHED, Delivery, Subscriber
from ledger.log import relay, tree
from ledger.recorder import record
from tests.support.accounts import refusal
from tests.support.background import in_thread
from tests.support.delivery import deliver, skip_the_wait
from tests.support.facts import edit, order, post
from tests.support.moderating import done, event_types, made
from tests.support.receiver import Receiver

pytestmark = pytest.mark.usefixtures("held_retries")


@pytest.fixture
def other():
    with Receiver() as running:
        yield running


def add(caller, url, types=("post.*",), **more):
    webhook = made(caller.post("subscriptions/", {"url": url, "event_types": list(types), **more}))
    return webhook, f"subscriptions/{webhook['id']}"


def test_type_that_brings_nothing_is_warned_of_until_it_does(api, receiver):
    operator = api("operator")
    webhook, path = add(operator, receiver.url, ["post.update", "post.*", "identity.*", "order.*"])
    assert webhook["warnings"] == [
        "post.update matches no built-in event type, and none recorded so far. Did you mean post.updated?",
        "identity.* matches only events that are never sent, as the platform may not read them.",
        "order.* matches no built-in event type, and none recorded so far.",
    ]
    record(order())
    deliver()
    assert operator.get(f"{path}/").json()["warnings"] == webhook["warnings"][:2]


def test_corrected_type_brings_what_was_missed_under_the_same_secret(api, receiver):
    operator = api("operator")
    webhook, path = add(operator, receiver.url, ["post.update"])
    record(post(), edit())
    deliver()
    changed = done(operator.post(f"{path}/change/", {"event_types": ["post.updated"], "url": f"{receiver.url}/2"}))
    assert (changed["warnings"], changed["lag"], "secret" in changed) == ([], 1, False)
    deliver()
    assert (len(receiver.verified(webhook["secret"])), receiver.requests[0].path) == (1, "/hook/2")
    assert event_types("outbox.subscription", webhook["id"])[1:] == ["outbox.subscription_changed"]


@pytest.mark.parametrize("change", ["url", "event_types"])
def test_edit_gives_no_personal_fields_to_somebody_who_may_not_read_them(api, receiver, change):
    owner, operator = api("owner"), api("operator")
    _, path = add(owner, receiver.url)
    body = {change: {"url": f"{receiver.url}/mine", "event_types": ["*"]}[change]}
    assert refusal(operator.post(f"{path}/change/", body | {"personal": True})) == (403, "forbidden", "personal")
    assert done(operator.post(f"{path}/change/", {"url": receiver.url}))["personal"]
    assert not done(operator.post(f"{path}/change/", body))["personal"]
    record(post(body="private"))
    deliver()
    assert done(owner.post(f"{path}/change/", {"personal": True}))["personal"]
    record(edit(body="private"))
    deliver()
    assert [data["payload"]["body"] for data in receiver.accepted] == [None, "private"]


def test_another_host_gets_neither_the_login_nor_a_signature_of_the_old_one(api, receiver, other):
    operator = api("operator")
    webhook, path = add(operator, receiver.url.replace("//", "//forum:sesame@"))
    rotated = done(operator.post(f"{path}/rotate-secret/"))
    assert refusal(operator.post(f"{path}/change/", {"url": rotated["url"]})) == (400, "invalid", "url")
    moved = done(operator.post(f"{path}/change/", {"url": other.url}))
    record(post())
    deliver()
    assert (len(other.verified(moved["secret"])), receiver.requests) == (1, [])
    assert "Authorization" not in other.requests[0].headers
    for earlier in (webhook, rotated):
        with pytest.raises(WebhookVerificationError):
            other.verified(earlier["secret"])


def test_edit_is_checked_as_an_addition_is(settings, api, receiver, other):
    operator = api("operator")
    _, path = add(operator, receiver.url)
    settings.MODLEDGER_WEBHOOK_NETWORKS = []
    for name, value in (("url", other.url), ("url", "nowhere"), ("event_types", [])):
        assert refusal(operator.post(f"{path}/change/", {name: value})) == (400, "invalid", name)


def test_edit_takes_effect_at_the_very_next_message_and_counts_as_no_failure(receiver, other, webhook):
    def answer(data):
        in_thread(lambda: services.change_subscription(subscriber_id=webhook.id, url=other.url)).result()
        return 204

    receiver.answer = answer
    record(order(), order(), order())
    deliver()
    assert (receiver.places, other.places[-2:]) == ([("o1", 1)], [("o1", 2), ("o1", 3)])
    assert Subscriber.objects.get().failures == 0


def test_failed_delivery_is_tried_at_once_at_a_new_url(receiver, other, webhook):
    receiver.answer = lambda data: 404
    record(order())
    deliver(failing=True)
    services.change_subscription(subscriber_id=webhook.id, url=other.url)
    deliver()
    assert other.places == [("o1", 1)]


def test_rewind_passes_unsent_events_only_when_told_to_skip(api, receiver):
    operator = api("operator")
    webhook, path = add(operator, receiver.url)
    record(order(), post("p1"), post("p2"), post("p3"))
    relay.seal()
    last = tree.size() - 1
    refused = operator.post(f"{path}/rewind/", {"position": last})
    assert (refusal(refused), "never get 2 events" in refused.json()["detail"]) == ((400, "invalid", "position"), True)
    assert done(operator.post(f"{path}/rewind/", {"position": last - 2}))["lag"] == 3
    done(operator.post(f"{path}/rewind/", {"position": last, "skip": True}))
    deliver()
    assert receiver.places == [("p3", 1)]
    assert event_types("outbox.subscription", webhook["id"])[1:] == [
        "outbox.subscription_rewound",
        "outbox.events_skipped",
    ]


def test_retry_reads_as_a_crash_only_once_its_worker_is_gone(settings, monkeypatch, api, receiver, webhook):
    settings.MODLEDGER_DELIVERY_ATTEMPTS = 1
    operator = api("operator")
    receiver.answer = lambda data: 500
    record(order())
    deliver(failing=True)
    path = f"dead-letters/{Delivery.objects.get().id}/"
    done(operator.post(f"{path}retry/"))
    # The turn ends in the middle of its attempt, and keeps its lease.
    monkeypatch.setattr(turns.Turn, "_attempt", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        turns.take(webhook.id)
    assert operator.get(path).json()["last_error"] == "It answered 500."
    skip_the_wait()
    assert operator.get(path).json()["last_error"] == CRASHED
    deliver(failing=True)
    assert Delivery.objects.values_list("status", "last_error").get() == ("dead", CRASHED)


@pytest.fixture
def stuck(settings, receiver):
    """A webhook with a dead letter, and an event behind it. Its receiver works again."""
    settings.MODLEDGER_DELIVERY_ATTEMPTS = 1
    webhook = services.create_subscription(url=receiver.url, event_types=["post.*", "order.*"])
    receiver.answer = lambda data: 500
    record(post(), edit())
    deliver(failing=True)
    receiver.answer = lambda data: 204
    return Subscriber.objects.get(id=webhook.id)


def edited(webhook, **changes):
    return acts.EDIT.done(services.change_subscription(subscriber_id=webhook.id, **changes))


def test_corrected_type_whose_events_were_passed_says_where_to_rewind_to(api, receiver):
    record(post("old"), edit("old"))
    relay.seal()
    webhook = services.create_subscription(url=receiver.url, event_types=["post.created", "post.update"])
    record(post(), edit(), post("p2"))
    deliver()
    missed = tree.size() - 2
    assert f"rewind it to position {missed}," in edited(webhook, event_types=["post.created", "post.updated"])
    for types, answer in ((["post.created"], None), (["post.created", "post.updated"], missed)):
        changed = api("owner").post(f"subscriptions/{webhook.id}/change/", {"event_types": types})
        assert changed.json()["missed_from"] == answer
    services.rewind(subscriber_id=webhook.id, position=missed)
    deliver()
    assert receiver.places[2:] == [("p1", 2), ("p2", 1)]


@pytest.mark.parametrize(("skip", "skipped", "sent"), [(True, 2, []), (False, 0, [("p1", 1), ("p1", 2)])])
def test_rewind_drops_earlier_dead_letters_only_when_told_to_skip(receiver, stuck, skip, skipped, sent):
    assert services.rewind(subscriber_id=stuck.id, position=tree.size(), skip=skip).skipped == skipped
    services.retry_all(subscriber_id=stuck.id)
    deliver()
    assert receiver.places == sent


def test_skipping_during_a_retry_drops_the_event_behind_it(receiver, stuck):
    def answer(data):
        in_thread(lambda: services.rewind(subscriber_id=stuck.id, position=stuck.position, skip=True)).result()
        return 204

    receiver.answer = answer
    services.retry_all(subscriber_id=stuck.id)
    deliver()
    skip_the_wait()
    receiver.answer = lambda data: 204
    record(post("p2"))
    deliver()
    assert receiver.places == [("p1", 1), ("p2", 1)]


def test_removing_a_type_says_what_is_still_sent_and_what_is_dropped(receiver, stuck):
    said = edited(stuck, event_types=["order.*"])
    assert "1 event to send" in said
    assert "will not get 1 event" in said
    services.retry_all(subscriber_id=stuck.id)
    deliver()
    assert receiver.places == [("p1", 1)]


def test_new_url_says_that_dead_letters_wait_for_a_retry(receiver, stuck):
    assert "2 events to send. Dead letters, and the events behind them, wait" in edited(stuck, url=f"{receiver.url}/2")


def test_resting_webhook_says_so_on_its_page(admin_as, receiver, webhook):
    operator, page = admin_as("operator"), f"/admin/subscribers/{webhook.id}/"
    receiver.answer = lambda data: (429, {"Retry-After": "3600"})
    record(order())
    deliver(failing=True)
    assert "asked for a rest" in operator.get(page).text
    services.retry_all(subscriber_id=webhook.id)
    assert "asked for a rest" not in operator.get(page).text
