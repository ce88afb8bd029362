"""On Debian's nats-server."""

import socket
import ssl
import sys
from hashlib import sha256

import pytest
from cloudevents.core.bindings.http import HTTPMessage, from_http_event
from nats.aio.client import RawCredentials

from ledger.delivery import cursor, services, standing, turns
from ledger.delivery.models import Delivery, Subscriber
from ledger.delivery.streams import session
from ledger.delivery.streams.sender import Stream
from ledger.log import relay
from ledger.recorder import record
from tests.ledger.operations.backup.disasters import lose_database, restore
from tests.support.accounts import as_operator
from tests.support.background import in_thread, wait_for
from tests.support.certificates import Authority
from tests.support.database import sql
from tests.support.delivery import deliver, skip_the_wait
from tests.support.facts import order
from tests.support.jetstream import JetStream, new_seed, operator_mode, public_key
from tests.support.network import Link
from tests.support.operations import command
from tests.support.receiver import LOOPBACK
from tests.support.services import frozen
from tests.support.streams import data_in, outcome_of_test, subscribe, versions_in

NO_STREAM, NO_LOGIN = "No JetStream stream takes this subject.", "It did not accept the login."
NO_ACK = "No acknowledgement came within 1 s. Does a JetStream stream take this subject?"


def test_messages_are_cloud_events_in_the_logs_order_on_the_default_subject(jetstream):
    subscribe(jetstream.url)
    receipts = record(*(order(f"o{number * number % 7}") for number in range(30)))
    deliver()
    messages = jetstream.messages()
    ids = [from_http_event(HTTPMessage(message.headers, message.data)).get_id() for message in messages]
    assert ids == [receipt.event_id for receipt in receipts]
    assert ids == [message.headers["Nats-Msg-Id"].partition("/")[0] for message in messages]
    assert {message.subject for message in messages} == {"modledger.domain_events"}


def test_any_id_is_one_part_of_a_subject_and_two_subscriptions_can_share_a_jetstream_stream(jetstream):
    subscribe(f"{jetstream.url}/modledger.{{aggregate_type}}.{{aggregate_id}}")
    subscribe(f"{jetstream.url}/modledger.all")
    record(order("a.b *>\r\n"), order("😀" * 512))
    deliver()
    assert sorted(message.subject for message in jetstream.messages()) == sorted(
        ["modledger.all"] * 2
        + ["modledger.order.a%2Eb%20%2A%3E%0D%0A", f"modledger.order.{sha256('😀'.encode() * 512).hexdigest()}"]
    )


def test_repeat_after_a_worker_died_is_stored_once(jetstream, monkeypatch):
    stream, send = subscribe(jetstream.url), Stream.send
    record(order("a"), order("b"), order("a"))
    relay.seal()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(Stream, "send", lambda self, stored: send(self, stored) or sys.exit())
        turns.take(stream.id)
    for _ in range(2):
        skip_the_wait()
        deliver(failing=True)
    assert (versions_in(jetstream), Subscriber.objects.get().delivered) == ({"a": [1, 2], "b": [1]}, 3)


def test_nothing_counts_as_sent_without_jetstreams_acknowledgement(settings, servers):
    settings.MODLEDGER_WEBHOOK_TIMEOUT_SECONDS = 1
    port = servers.nats()
    stream = subscribe(f"nats://127.0.0.1:{port}")
    record(order("a"), order("b"), order("a"))
    deliver(failing=True)
    assert list(stream.deliveries.values_list("last_error", flat=True)) == [NO_STREAM] * 2

    jetstream = JetStream(port)
    skip_the_wait()
    deliver()
    record(order("a"))
    with frozen(servers.process(port)):
        deliver(failing=True)
    assert stream.deliveries.get(finished_at=None).last_error == NO_ACK
    assert Subscriber.objects.get().delivered == 3
    skip_the_wait()
    deliver()
    assert versions_in(jetstream) == {"a": [1, 2, 3], "b": [1]}


def test_answer_of_a_plain_subscriber_is_no_acknowledgement(settings, servers):
    settings.MODLEDGER_WEBHOOK_TIMEOUT_SECONDS = 1
    port = servers.nats()
    with socket.create_connection(("127.0.0.1", port)) as subscriber, subscriber.makefile("rb") as lines:
        subscriber.sendall(b'CONNECT {"verbose":false}\r\nSUB modledger.> 1\r\nPING\r\n')
        next(line for line in lines if line == b"PONG\r\n")
        outcome = in_thread(lambda: as_operator()(outcome_of_test)(f"nats://127.0.0.1:{port}"))
        inbox = next(line for line in lines if line.startswith(b"MSG")).split()[3]
        subscriber.sendall(b"PUB %s 2\r\n{}\r\n" % inbox)
        assert outcome.result() == NO_ACK


def test_server_that_is_not_understood_fails_the_test_and_is_not_quoted():
    with socket.create_server(("127.0.0.1", 0)) as server:
        outcome = in_thread(lambda: as_operator()(outcome_of_test)(f"nats://127.0.0.1:{server.getsockname()[1]}"))
        with server.accept()[0] as client:
            client.sendall(b"INFO\r\n")
            assert outcome.result() == "Its answer was not understood: ValueError."


def test_restored_stream_goes_on_with_its_credentials(servers, tmp_path):
    seed = new_seed()
    port = servers.nats(f"authorization {{ users: [{{nkey: {public_key(seed)}}}] }}")
    jetstream = JetStream(port, nkeys_seed_str=seed)
    subscribe(jetstream.url, nats_credentials=seed)
    record(order())
    deliver()
    record(order())
    command("keys", "export", tmp_path / "keys")
    command("backup", tmp_path / "backup")
    session.close_idle(0)
    lose_database()
    restore(tmp_path / "backup")
    deliver()
    assert versions_in(jetstream) == {"o1": [1, 2]}


def test_full_stream_holds_up_what_it_refused_and_loses_nothing(servers):
    jetstream = JetStream(servers.nats(), limits={"max_msgs": 2, "discard": "new"})
    stream = subscribe(jetstream.url)
    record(*map(order, "abcdcd"))
    deliver(failing=True)
    assert set(stream.deliveries.values_list("aggregate_id", "last_error")) == {
        (name, "JetStream refused the message, with error 10077. Is the stream or its disk full?") for name in "cd"
    }
    jetstream.call(lambda js: js.update_stream(name="events", subjects=["modledger.>"]))
    services.retry_all(subscriber_id=stream.id)
    deliver()
    assert versions_in(jetstream) == {"a": [1], "b": [1], "c": [1, 2], "d": [1, 2]}
    assert Subscriber.objects.get().delivered == 6


def test_event_that_is_too_large_is_a_dead_letter_at_once_and_holds_up_only_its_aggregate(servers):
    jetstream = JetStream(servers.nats("max_payload: 8000"), limits={"max_msg_size": 4000})
    stream = subscribe(jetstream.url, personal=True)
    sizes = {"small": 1, "over the stream's": 5000, "between": 1, "over the server's": 7100, "last": 1}
    record(*(order(name, {"text": "x" * size}) for name, size in sizes.items()), *map(order, sizes))
    deliver(failing=True)
    first, second = standing.dead_letters().order_by("position")
    assert (first.attempts, first.last_error) == (1, "The message is larger than the stream's max_msg_size.")
    assert second.last_error.endswith("bytes, and the server's max_payload is 8,000.")
    assert versions_in(jetstream) == {"small": [1, 2], "between": [1, 2], "last": [1, 2]}

    jetstream.call(lambda js: js.update_stream(name="events", subjects=["modledger.>"]))
    services.retry_dead_letter(dead_letter_id=str(first.id))
    services.skip_dead_letter(dead_letter_id=str(second.id))
    deliver()
    assert [versions_in(jetstream)[each.aggregate_id] for each in (first, second)] == [[1, 2], [2]]
    assert standing.standings([services.get(stream.id)])[0].lag == 0


def test_search_for_the_event_at_fault_is_not_cut_short_by_the_turns_time(servers, monkeypatch):
    jetstream = JetStream(servers.nats("max_payload: 4000"))
    stream, send = subscribe(jetstream.url, personal=True), Stream.send
    record(order("large", {"text": "x" * 5000}), order("small"))
    relay.seal()
    clock = [0]
    monkeypatch.setattr(turns, "monotonic", lambda: clock[0])
    monkeypatch.setattr(Stream, "send", lambda self, stored: clock.insert(0, clock[0] + 5) or send(self, stored))
    turns.take(stream.id)
    assert standing.dead_letters().get().aggregate_id == "large"


def test_connection_is_kept_between_turns_and_a_restart_meanwhile_fails_nothing(servers, jetstream):
    subscribe(jetstream.url)
    for restarts in (False, True, False):
        record(order())
        deliver()
        if restarts:
            assert len(servers.process(jetstream.port).net_connections()) == 2
            servers.crash(jetstream.port)
            servers.start_again(jetstream.port)
    assert (versions_in(jetstream), Subscriber.objects.get().failures) == ({"o1": [1, 2, 3]}, 0)


def test_every_event_is_stored_in_order_though_the_server_and_a_worker_are_killed(processes, servers, jetstream):
    aggregates, versions = 6, 100
    record(*(order(f"o{number % aggregates}") for number in range(aggregates * (versions - 1))))
    relay.seal()
    stream = subscribe(jetstream.url, position=0)
    short = {"MODLEDGER_LEASE_SECONDS": "2", "MODLEDGER_WEBHOOK_TIMEOUT_SECONDS": "1"}
    worker = processes.start("worker", MODLEDGER_WEBHOOK_NETWORKS=LOOPBACK, **short)
    wait_for(Subscriber.objects.filter(id=stream.id, position__gt=20).exists, 60)
    servers.crash(jetstream.port)
    record(*(order(f"o{number}") for number in range(aggregates)))
    relay.seal()
    wait_for(Delivery.objects.exists)
    worker.kill()
    worker.wait()
    servers.start_again(jetstream.port)
    assert 0 < jetstream.count() < aggregates * versions
    while cursor.upcoming():
        skip_the_wait()
        deliver(failing=True)
    assert versions_in(jetstream) == {f"o{number}": list(range(1, versions + 1)) for number in range(aggregates)}
    assert standing.standings([services.get(stream.id)])[0].lag == 0


def test_password_and_token_log_in_and_a_missing_permission_is_named(servers):
    users = '{user: admin, password: x}, {user: ml, password: "p@ss/1", permissions: {publish: "modledger.ok"}}'
    port = JetStream(servers.nats(f"authorization {{ users: [{users}] }}"), user="admin", password="x").port
    assert outcome_of_test(f"nats://ml:p%40ss%2F1@127.0.0.1:{port}/modledger.ok") is None
    assert outcome_of_test(f"nats://ml:p%40ss%2F1@127.0.0.1:{port}/modledger.no").startswith("The login may not")
    assert outcome_of_test(f"nats://ml:wrong@127.0.0.1:{port}") == NO_LOGIN
    port = JetStream(servers.nats("authorization { token: s3cret }"), token="s3cret").port
    assert [outcome_of_test(f"nats://{token}127.0.0.1:{port}") for token in ("s3cret@", "")] == [None, NO_LOGIN]


def test_nkey_and_creds_file_log_in(servers):
    seed, (config, creds) = new_seed(), operator_mode()
    url = JetStream(servers.nats(f"authorization {{ users: [{{nkey: {public_key(seed)}}}] }}"), nkeys_seed_str=seed).url
    assert [outcome_of_test(url, nats_credentials=each) for each in (seed, new_seed())] == [None, NO_LOGIN]
    url = JetStream(servers.nats(config), user_credentials=RawCredentials(creds)).url
    # A browser sends a text box's lines with CR LF.
    assert outcome_of_test(url, nats_credentials=creds.replace("\n", "\r\n").strip()) is None
    assert outcome_of_test(url, nats_credentials=operator_mode()[1]) == NO_LOGIN


def test_tls_checks_both_sides_and_no_secret_is_stored_shown_or_logged(api, admin_as, servers, caplog):
    authority = Authority()
    (servers.folder / "ca.pem").write_text(authority.pem)
    (servers.folder / "server.pem").write_text("".join(authority.issue()))
    port = servers.nats(
        'tls { cert_file: "server.pem", key_file: "server.pem", ca_file: "ca.pem", verify: true }\n'
        "authorization { token: hunter2 }"
    )
    ours = ssl.create_default_context(cadata=authority.pem)
    ours.load_cert_chain(servers.folder / "server.pem")
    jetstream, url = JetStream(port, tls=ours, token="hunter2"), f"nats://hunter2@127.0.0.1:{port}"
    certificate, key = authority.issue()
    fields = {"tls_ca": authority.pem, "tls_certificate": certificate, "tls_key": key}
    caplog.set_level("DEBUG")

    operator = api("operator")
    made = operator.post("subscriptions/", {"url": url, "event_types": ["order.*"], **fields}).json()
    assert (made["url"], made["credentials"]) == (f"nats://***@127.0.0.1:{port}", sorted(fields))
    command("keys", "rotate", "master")
    record(order())
    deliver()
    servers.crash(port)
    servers.start_again(port)
    record(order())
    deliver()
    assert [data["event_type"] for data in data_in(jetstream)] == ["order.placed"] * 2

    untrusted = "Its certificate was not accepted"
    assert outcome_of_test(url).startswith(untrusted)
    assert outcome_of_test(url, **fields | {"tls_ca": Authority().pem}).startswith(untrusted)
    assert outcome_of_test(url.replace("127.0.0.1", "localhost"), **fields).startswith(untrusted)
    assert "a client certificate" in outcome_of_test(url, tls_ca=authority.pem)
    assert jetstream.count() == 2

    tables = [name for (name,) in sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    seen = str([sql(f"SELECT row::text FROM {name} row") for name in tables]) + caplog.text
    seen += operator.get("subscriptions/").text + admin_as("owner").get(f"/admin/subscribers/{made['id']}/").text
    for secret in ("hunter2", key.split("\n")[1]):
        assert secret not in seen
        assert secret.encode().hex() not in seen


def test_server_that_is_advertised_is_never_reached(jetstream, off_limits, monkeypatch):
    pass_on, advertised = Link._pass_on, b'INFO {"connect_urls":["%s:%d"],' % (off_limits[0].encode(), off_limits[1])

    class Advertising:
        def __init__(self, client):
            self.sendall = lambda data: client.sendall(data.replace(b"INFO {", advertised))

    monkeypatch.setattr(Link, "_pass_on", lambda link, source, target: pass_on(link, source, Advertising(target)))
    with Link(jetstream.port) as link:
        stream = subscribe(f"nats://127.0.0.1:{link.port}")
        record(order())
        deliver()
    record(order())
    deliver(failing=True)
    assert (stream.deliveries.get().last_error, jetstream.count()) == ("It refused the connection.", 1)
