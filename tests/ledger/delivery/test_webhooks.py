import json
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import transaction
from django.utils import timezone
from standardwebhooks import WebhookVerificationError

from ledger import erasure, reading
from ledger.delivery import messages, services
from ledger.delivery.http import addresses
from ledger.delivery.models import Delivery, Subscriber
from ledger.formats import canonical
from ledger.integrity import replay
from ledger.jobs import services as jobs
from ledger.keys import keyring
from ledger.models import DataKey
from ledger.notifications.models import Notification
from ledger.operations.forks import services as forks
from ledger.recorder import record
from tests.support.accounts import staff_with
from tests.support.background import in_thread, verify
from tests.support.database import count_events, sql, tamper
from tests.support.delivery import deliver, skip_the_wait
from tests.support.facts import edit, fact, order, post, thread
from tests.support.operations import archive_all, command
from tests.support.searching import erase_content


def test_message_is_a_signed_cloud_event_around_the_stored_event(api, receiver, webhook):
    (receipt,) = record(post(body="Grüße"))
    deliver()
    (message,) = receiver.verified(webhook.secret)
    assert (message.get_id(), message.get_type()) == (receipt.event_id, "post.created")
    assert message.get_extension("partitionkey") == "post:p1"
    stored = api("platform").get(f"events/{receipt.event_id}/").json()
    assert message.get_data() == stored | {"contract": "modledger.domain_event", "contract_version": 1}
    assert stored["payload"]["body"] == "Grüße"
    assert receiver.requests[0].headers["Content-Type"] == "application/cloudevents+json"


def test_numbers_arrive_exactly(receiver, webhook):
    payload = {"id": 2**70, "price": Decimal("0.10")}
    record(order(payload=payload))
    deliver()
    assert canonical.encode(payload) in receiver.requests[0].body


def test_webhook_has_the_platforms_view_and_no_more(receiver, webhook):
    staff_with("moderator")
    services.pause(subscriber_id=webhook.id)
    services.resume(subscriber_id=webhook.id)
    record(order())
    deliver()
    assert [data["event_type"] for data in receiver.accepted] == ["order.placed"]


def test_webhook_starts_now_even_if_earlier_events_are_unsealed(receiver):
    record(order("before"))
    services.create_subscription(url=receiver.url, event_types=["order.*"])
    record(order("after"), thread())
    deliver()
    assert receiver.places == [("after", 1)]


def test_only_the_star_is_special_in_a_pattern(receiver):
    services.create_subscription(url=receiver.url, event_types=["order.[a]?"])
    record(fact("order.ab", "o1"), fact("order.[a]?", "o2"))
    deliver()
    assert receiver.places == [("o2", 1)]


def test_data_erased_while_the_previous_message_is_in_flight_is_not_sent(receiver, webhook):
    def erase():
        with transaction.atomic():
            erasure.destroy_keys(DataKey.objects.filter(owner="u2").values_list("key_id", flat=True), cause="test")

    record(post("p0", "kept", "u1"), post("p1", "kept", "u1"), post("p2", "regretted", "u2"))
    receiver.answer = lambda data: (data["aggregate_id"] == "p1" and in_thread(erase).result()) or 204
    deliver()
    sent = [(data["payload"]["body"], data["erased"]) for data in receiver.accepted if "body" in data["payload"]]
    assert sent == [("kept", []), ("kept", []), (None, ["body"])]


def test_data_erased_after_a_long_run_was_decrypted_is_not_sent(receiver, webhook, monkeypatch):
    monkeypatch.setattr(messages, "WINDOW", 2)
    record(*(post(f"p{number}", "text") for number in range(10)))
    receiver.answer = lambda data: (
        (data["aggregate_id"] == "p3" and in_thread(lambda: erase_content("p8")).result()) or 204
    )
    deliver()
    assert [data["aggregate_id"] for data in receiver.accepted if data["erased"]] == ["p8"]


def test_slow_receiver_costs_one_decryption_of_each_event(receiver, webhook, monkeypatch):
    opened, sizes = reading.opened, []
    monkeypatch.setattr(messages, "FRESH_SECONDS", 0)
    record(*(post(f"p{number}") for number in range(40)))
    monkeypatch.setattr(reading, "opened", lambda events, **how: sizes.append(len(events)) or opened(events, **how))
    deliver()
    assert (len(receiver.accepted), sizes) == (40, [32, 8])


def test_data_erased_while_connecting_is_not_sent(receiver, webhook, monkeypatch):
    resolve = addresses.allowed_addresses
    monkeypatch.setattr(addresses, "allowed_addresses", lambda url: erase_content("p1") or resolve(url))
    record(post("p1", "regretted"))
    deliver()
    assert (receiver.accepted[0]["payload"]["body"], receiver.accepted[0]["erased"]) == (None, ["body"])


def test_damaged_key_holds_up_only_the_event_that_needs_it(receiver, webhook):
    record(*(post(f"p{number}") for number in range(4)))
    tamper("UPDATE ledger_data_keys SET wrapped = sha256(wrapped) WHERE aggregate_id = 'p2'")
    deliver(failing=True)
    assert receiver.places == [("p0", 1), ("p1", 1), ("p3", 1)]


def test_archived_history_is_sent_on_rewinding_and_a_forks_events_never(receiver, webhook):
    record(post(body="kept cold"))
    deliver()
    forks.create(name="trial")
    record(edit(fork_id="trial"))
    deliver()
    archive_all()
    assert count_events("post.created") == 0
    services.rewind(subscriber_id=webhook.id)
    deliver()
    assert [data["payload"]["body"] for data in receiver.accepted] == ["kept cold", "kept cold"]


def test_replay_sends_nothing(receiver, webhook):
    record(thread())
    deliver()
    jobs.run_here("replay", **replay.params_for())
    deliver()
    assert receiver.places == [("t1", 1)]


def test_neither_secret_nor_url_is_stored_in_the_clear(receiver, held_retries):
    url = receiver.url.replace("//", "//robot:pass-in-url@") + "/token-in-path"
    webhook = services.create_subscription(url=url, event_types=["*"])
    receiver.answer = lambda data: 500
    record(order())
    deliver(failing=True)
    assert receiver.requests[0].path == "/hook/token-in-path"
    assert receiver.requests[0].headers["Authorization"] == "Basic cm9ib3Q6cGFzcy1pbi11cmw="
    tables = [name for (name,) in sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    stored = str([sql(f"SELECT row::text FROM {name} row") for name in tables])
    for text in (webhook.secret.removeprefix("whsec_"), "pass-in-url", "token-in-path"):
        assert text not in stored
        assert text.encode().hex() not in stored
    assert verify()["ok"]


def test_secret_outlives_a_rotation_of_the_master_key(receiver, webhook):
    old = keyring.current_master_key().id
    command("keys", "rotate", "master")
    assert DataKey.objects.get(aggregate_id=webhook.id).master_id != old
    record(order())
    deliver()
    assert len(receiver.verified(webhook.secret)) == 1


def test_both_secrets_sign_for_a_day_after_a_rotation(receiver, webhook, monkeypatch):
    secret = services.rotate_secret(subscriber_id=webhook.id).secret
    record(order())
    deliver()
    assert len(receiver.verified(secret)) == len(receiver.verified(webhook.secret)) == 1

    receiver.requests.clear()
    tomorrow = timezone.now() + timedelta(hours=24, seconds=1)
    monkeypatch.setattr(timezone, "now", lambda: tomorrow)
    record(order())
    deliver()
    assert len(receiver.verified(secret)) == 1
    with pytest.raises(WebhookVerificationError):
        receiver.verified(webhook.secret)


def test_retry_after_rests_the_whole_subscriber(receiver, webhook):
    receiver.answer = lambda data: (429, {"Retry-After": "7200"})
    record(order("a"), order("b"))
    deliver(failing=True)
    assert len(receiver.requests) == 1
    for moment in (Delivery.objects.get().due_at, Subscriber.objects.get().busy_until):
        assert timedelta(hours=1.9) < moment - timezone.now() <= timedelta(hours=2)
    receiver.answer = lambda data: 200
    skip_the_wait()
    deliver()
    assert receiver.places == [("a", 1), ("b", 1)]


def test_address_is_checked_again_at_each_connection(settings, receiver, webhook):
    settings.MODLEDGER_WEBHOOK_NETWORKS = []
    record(order())
    deliver(failing=True)
    assert receiver.requests == []
    assert "MODLEDGER_WEBHOOK_NETWORKS" in Delivery.objects.get().last_error


def test_test_message_reaches_only_the_webhook_that_is_tested(receiver, webhook):
    services.create_subscription(url=f"{receiver.url}/other", event_types=["*"])
    assert services.send_test(event_id=services.record_test(subscriber_id=webhook.id)) is None
    deliver()
    assert [(each.path, json.loads(each.body)["type"]) for each in receiver.requests] == [("/hook", "outbox.test_sent")]
    assert len(receiver.verified(webhook.secret)) == 1


def test_410_pauses_the_webhook_tells_operators_and_loses_nothing(receiver, webhook, admin_as):
    operator, moderator = admin_as("operator"), admin_as("moderator")
    receiver.answer = lambda data: 410
    record(order("o1"), order("o2"))
    deliver(failing=True)
    assert (len(receiver.requests), Subscriber.objects.get().paused) == (1, True)
    told = [Notification.objects.filter(recipient_id=each.staff.id).first() for each in (operator, moderator)]
    assert ("410 Gone" in operator.get("/admin/notifications/").text, told[1]) == (True, None)
    assert operator.post("/admin/notifications/", {"open": told[0].id}).url == f"/admin/subscribers/{webhook.id}/"
    receiver.answer = lambda data: 204
    services.resume(subscriber_id=webhook.id)
    skip_the_wait()
    deliver()
    assert sorted(receiver.places) == [("o1", 1), ("o2", 1)]


def test_attributes_hold_no_control_character_and_the_data_keeps_the_id(receiver, webhook):
    record(order("é\r\nX-Injected: 1"))
    deliver()
    message = json.loads(receiver.requests[0].body)
    assert (message["subject"], message["partitionkey"]) == ("é%0D%0AX-Injected: 1", "order:é%0D%0AX-Injected: 1")
    assert message["data"]["aggregate_id"] == "é\r\nX-Injected: 1"


def test_receiver_has_fifteen_seconds_by_default(settings):
    assert settings.MODLEDGER_WEBHOOK_TIMEOUT_SECONDS == 15
