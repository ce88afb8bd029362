"""Editing and rewinding a webhook, and what is said of it."""

import pytest
from standardwebhooks import WebhookVerificationError

from ledger.delivery import services, turns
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
        "identity.* matches only events that webhooks never get, as the platform may not read them.",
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
        in_thread(lambda: services.change_webhook(subscriber_id=webhook.id, url=other.url)).result()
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
    services.change_webhook(subscriber_id=webhook.id, url=other.url)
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
