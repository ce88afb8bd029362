"""What holds for both kinds of broker."""

import json
import re
import sys

import pytest

from ledger.delivery import services
from ledger.delivery.models import Subscriber
from ledger.delivery.streams import session
from ledger.delivery.streams.sender import Stream
from ledger.models import RequestKey
from ledger.recorder import record
from tests.support.certificates import Authority
from tests.support.delivery import deliver
from tests.support.facts import order, post
from tests.support.jetstream import new_seed
from tests.support.searching import erase_content
from tests.support.streams import data_in, subscribe, versions_in


def test_stream_gets_the_bytes_that_a_webhook_gets(broker, receiver):
    for url in (broker.url, receiver.url):
        subscribe(url, personal=True)
    record(post("p1", "Grüße"), post("p2", "regretted"), order("é\r\n x"))
    erase_content("p2")
    deliver()
    assert sorted(broker.bodies()) == sorted(request.body for request in receiver.requests)
    assert {data["payload"].get("body") for data in data_in(broker)} == {"Grüße", None}


def test_what_is_erased_during_a_backlog_is_not_sent(broker, monkeypatch):
    subscribe(broker.url, ["order.*", "post.created"], personal=True)
    record(order(), order(), post("p1", "kept"), post("p2", "regretted"))
    send, waiting = Stream.send, ["p2"]

    def send_and_erase(self, stored):
        send(self, stored)
        if waiting:
            erase_content(waiting.pop())

    # The posts' messages are made with the first order's, and go with the second's.
    monkeypatch.setattr(Stream, "send", send_and_erase)
    deliver()
    posts = [data for data in data_in(broker) if data["aggregate_type"] == "post"]
    assert {data["aggregate_id"]: data["payload"]["body"] for data in posts} == {"p1": "kept", "p2": None}


def test_personal_fields_are_left_out_until_they_are_asked_for(api, broker):
    owner = api("owner")
    stream = owner.post("subscriptions/", {"url": broker.url, "event_types": ["post.*"]}).json()
    assert (stream["personal"], stream["kind"], "secret" in stream) == (False, broker.url.split(":")[0], False)
    path = f"subscriptions/{stream['id']}"
    record(post(body="first"))
    deliver()
    owner.post(f"{path}/rewind/", {})
    deliver()
    assert api("operator").post(f"{path}/rewind/", {"personal": True}).status_code == 403
    owner.post(f"{path}/rewind/", {"personal": True})
    deliver()
    assert [data["payload"]["body"] for data in data_in(broker)] == [None, None, "first"]
    assert "body" in data_in(broker)[0]["withheld"]


def test_stream_is_tested_paused_listed_and_measured_as_a_webhook_is(api, broker):
    operator, stream = api("operator"), subscribe(broker.url)
    path = f"subscriptions/{stream.id}"
    assert operator.post(f"{path}/test/", {}).json() == {"delivered": True, "error": None}
    operator.post(f"{path}/pause/", {})
    record(order(), order(), order("o2"))
    deliver()
    assert versions_in(broker) == {stream.id: [2]}
    assert f'subscriber_lag_events{{subscriber="{stream.id}"}} 3' in operator.get("/metrics").text
    operator.post(f"{path}/resume/", {})
    deliver()
    assert versions_in(broker) == {stream.id: [2], "o1": [1, 2], "o2": [1]}
    listed = {kind: operator.get(f"subscriptions/?kind={kind}").json()["results"] for kind in (stream.kind, "webhook")}
    assert ([(each["delivered"], each["lag"]) for each in listed[stream.kind]], listed["webhook"]) == ([(3, 0)], [])
    assert operator.post(f"{path}/rotate-secret/", {}).status_code == 409
    assert operator.post(f"{path}/change/", {"url": "http://127.0.0.1:1/"}).json()["field"] == "url"


def test_address_is_checked_when_added_and_at_each_connection(api, settings, broker):
    stream = subscribe(broker.url)
    settings.MODLEDGER_WEBHOOK_NETWORKS = []
    refusal = api("operator").post("subscriptions/", {"url": broker.url, "event_types": ["*"]})
    assert (refusal.status_code, "MODLEDGER_WEBHOOK_NETWORKS" in refusal.text) == (400, True)
    record(order())
    deliver(failing=True)
    assert (stream.deliveries.get().last_error, broker.bodies()) == (session.NOT_ALLOWED, [])


def test_what_cannot_work_is_refused_without_being_quoted(api):
    operator, (certificate, _), (_, other_key) = api("operator"), Authority().issue(), Authority().issue()
    nats, kafka, seed = "nats://127.0.0.1:1", "kafka://127.0.0.1:1", new_seed()
    urls = [
        *(f"{nats}/{subject}" for subject in ("a..b", "a.*", "a.>", "$JS.API.x", "a%20b", "a%0D%0Ab", "a/b", "a.{x}")),
        *(f"{nats}/{subject}" for subject in ("{aggregate_id}.a", "a" * 256, "?sasl=PLAIN", "?tls=yes", "a#hunter2")),
        *(f"{kafka}/{topic}" for topic in ("..", "é", "a" * 250, "?sasl=PLAIN", "?acks=0", "?tls=true&tls=false")),
        *("kafka://hunter2@127.0.0.1:1", "kafka://u:hunter2@127.0.0.1:1?sasl=GSSAPI", "kafka://u:%00@127.0.0.1:1"),
        *("kafka://u:hunter2/x@127.0.0.1:1", "nats://", "nats://127.0.0.1:0", "amqp://127.0.0.1:1"),
    ]
    cases = [("url", {"url": url}) for url in urls] + [
        ("url", {"url": f"{nats}?tls=false", "tls_ca": certificate}),
        ("tls_ca", {"url": nats, "tls_ca": "hunter2"}),
        ("tls_ca", {"url": "https://127.0.0.1:1", "tls_ca": certificate}),
        ("tls_key", {"url": kafka, "tls_certificate": certificate}),
        ("tls_key", {"url": kafka, "tls_certificate": certificate, "tls_key": other_key}),
        ("tls_certificate", {"url": kafka, "tls_key": other_key}),
        ("nats_credentials", {"url": kafka, "nats_credentials": seed}),
        ("nats_credentials", {"url": "nats://hunter2@127.0.0.1:1", "nats_credentials": seed}),
        ("nats_credentials", {"url": nats, "nats_credentials": f"{seed[:9]}{'AB'[seed[9] == 'A']}{seed[10:]}"}),
        ("nats_credentials", {"url": nats, "nats_credentials": f"-----BEGIN NATS USER JWT-----\nhunter2\n{seed}"}),
    ]
    for field, body in cases:
        answer = operator.post("subscriptions/", body | {"event_types": ["*"]})
        assert (answer.status_code, answer.json()["field"], "hunter2" in answer.text) == (400, field, False), body
    for url in (f"{nats},{nats}", f"{kafka},127.0.0.1:2/topic"):
        assert "Give one host." in operator.post("subscriptions/", {"url": url, "event_types": ["*"]}).text
    assert not Subscriber.objects.exists()


def test_each_form_adds_only_its_own_kind_and_never_shows_a_login_again(admin_as):
    owner = admin_as("owner")
    for path, url, said in [
        ("add", "nats://hunter2@127.0.0.1:1", "choose Add a stream"),
        ("add-stream", "http://127.0.0.1:1/@me", 'value="http://127.0.0.1:1/@me"'),
        ("add-stream", "kafka://ml:hunter2/@x@127.0.0.1:1/t", 'value="kafka://***@127.0.0.1:1/t"'),
        ("add-stream", "ml:hunter2@127.0.0.1:1", 'value="***@127.0.0.1:1"'),
    ]:
        page = owner.post(f"/admin/subscribers/do/{path}", {"url": url, "event_types": "*", "personal": "on"}).text
        assert (said in page, "hunter2" in page) == (True, False)
    assert not Subscriber.objects.exists()


def test_password_cannot_be_guessed_from_what_an_idempotency_key_stores(api):
    operator = api("operator")

    def add(password, key):
        body = {"url": f"nats://ml:{password}@127.0.0.1:1", "event_types": ["*"]}
        return operator.post("subscriptions/", body, key=key).status_code

    assert [add("one", "a"), add("one", "a"), add("two", "a"), add("two", "b")] == [201, 200, 409, 201]
    assert len({bytes(each.public_digest) for each in RequestKey.objects.all()}) == 1


@pytest.mark.parametrize(("scheme", "package"), [("nats", "nkeys"), ("kafka", "aiokafka")])
def test_missing_extra_is_named_by_the_web_server_and_by_a_worker(api, monkeypatch, caplog, scheme, package):
    stream = subscribe(url := f"{scheme}://127.0.0.1:1")
    monkeypatch.delitem(sys.modules, f"ledger.delivery.streams.{scheme}")
    monkeypatch.setitem(sys.modules, package, None)
    advice = f"pip install 'modledger[{scheme}]'"
    assert advice in api("operator").post("subscriptions/", {"url": url, "event_types": ["*"]}).json()["detail"]
    record(order())
    deliver(failing=True)
    assert stream.deliveries.get().last_error.startswith(f"This needs the {scheme} extra: {advice}")
    assert not any(each.exc_info for each in caplog.records)


def test_stream_is_added_tested_and_edited_in_the_admin(admin_as, jetstream):
    owner, (certificate, key) = admin_as("owner"), Authority().issue()
    assert not re.search(r'name="personal"[^>]*checked', owner.get("/admin/subscribers/do/add-stream").text)
    form = {"url": jetstream.url, "event_types": "order.*", "tls_certificate": certificate, "tls_key": key}
    refused = owner.post("/admin/subscribers/do/add-stream", form | {"url": f"{jetstream.url}/a..b"}).text
    assert ("A subject is up to" in refused, key.split("\n")[1] in refused) == (True, False)
    page = owner.post("/admin/subscribers/do/add-stream", form, follow=True).text
    assert ("tls_certificate, tls_key" in page, "Replace the secret" in page) == (True, False)
    path = f"/admin/subscribers/{Subscriber.objects.get().id}/do"
    assert "It does not offer TLS." in owner.post(f"{path}/test/").text
    assert "Give the URL too" in owner.post(f"{path}/change/", form | {"url": ""}).text
    plain = {"url": jetstream.url, "event_types": "*"}
    assert "This would turn TLS off." in owner.post(f"{path}/change/", plain).text
    edited = owner.post(f"{path}/change/", plain | {"url": f"{jetstream.url}?tls=false"}, follow=True).text
    assert ("<dt>TLS</dt><dd>On" in page, "<dt>TLS</dt><dd>Off" in edited) == (True, True)
    assert "<dt>Subject</dt><dd><code>modledger.domain_events" in page
    assert ("The stream is changed." in edited, "tls_key" in edited) == (True, False)
    assert "The receiver took the test." in owner.post(f"{path}/test/", follow=True).text
    assert [json.loads(body)["type"] for body in jetstream.bodies()] == ["outbox.test_sent"]
    services.delete_subscription(subscriber_id=Subscriber.objects.get().id)
