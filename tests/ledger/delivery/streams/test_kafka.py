"""On librdkafka's mock cluster. No real Kafka is run."""

import json
import socket
import ssl

import pytest
from confluent_kafka import KafkaError, murmur2

from ledger.delivery import services, standing
from ledger.delivery.models import Subscriber
from ledger.delivery.streams import session
from ledger.recorder import record
from tests.support.certificates import Authority
from tests.support.delivery import deliver, skip_the_wait
from tests.support.facts import order
from tests.support.kafka import PARTITIONS, TOPIC, Front, MockKafka
from tests.support.streams import outcome_of_test, subscribe, versions_in


def test_aggregate_is_the_key_and_lands_where_javas_partitioner_puts_it():
    with MockKafka(brokers=3) as cluster:
        subscribe(cluster.url)
        record(*(order(f"o{number % 20}") for number in range(100)))
        deliver()
        messages = cluster.messages()
        assert versions_in(cluster) == {f"o{number}": [1, 2, 3, 4, 5] for number in range(20)}
    for message in messages:
        assert message.key().decode() == json.loads(message.value())["partitionkey"]
        assert message.partition() == murmur2(message.key(), PARTITIONS)
        assert message.headers() == [("content-type", b"application/cloudevents+json")]


def test_one_idempotent_producer_serves_every_turn_and_waits_for_all_replicas(kafka):
    with Front(kafka) as front:
        subscribe(f"kafka://127.0.0.1:{front.port}")
        for _ in range(3):
            record(order())
            deliver()
    ((acks, producer_id),) = set(front.writes)
    assert (len(front.writes), acks, producer_id >= 0) == (3, -1, True)


def test_refusals_and_an_outage_keep_each_aggregates_order(settings, kafka):
    settings.MODLEDGER_WEBHOOK_TIMEOUT_SECONDS = 1
    stream = subscribe(kafka.url)
    # The client retries the first of these by itself.
    kafka.answer_next_writes(KafkaError.NOT_ENOUGH_REPLICAS, 0, KafkaError.TOPIC_AUTHORIZATION_FAILED)
    record(*map(order, "aaabab"))
    deliver(failing=True)
    assert stream.deliveries.values_list("aggregate_version", "last_error").get() == (
        2,
        "The login may not write to this topic.",
    )
    kafka.control("broker_set_down", 1)
    record(order("b"))
    deliver(failing=True)
    assert stream.deliveries.get(aggregate_id="b").last_error == "It refused the connection."
    assert Subscriber.objects.get().delivered == 3
    kafka.control("broker_set_up", 1)
    skip_the_wait()
    deliver()
    assert versions_in(kafka) == {"a": [1, 2, 3, 4], "b": [1, 2, 3]}


def test_what_was_acknowledged_is_not_sent_again_while_one_broker_is_out_of_reach(settings):
    settings.MODLEDGER_WEBHOOK_TIMEOUT_SECONDS = 1
    names = [f"o{number}" for number in range(12)]
    stuck = {name for name in names if murmur2(f"order:{name}".encode(), PARTITIONS) == 0}
    with MockKafka(brokers=2) as cluster, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cluster.advertise(*closed.getsockname(), broker=2)
        for partition in range(PARTITIONS):
            cluster.control("partition_set_leader", TOPIC.encode(), partition, 1 if partition else 2)
        stream = subscribe(cluster.url)
        record(*map(order, names * 2))
        deliver(failing=True)
        reason = "A broker that it advertises cannot be reached. It refused the connection."
        assert len(stuck) > 1
        assert dict(stream.deliveries.values_list("aggregate_id", "last_error")) == dict.fromkeys(stuck, reason)
        assert Subscriber.objects.get().delivered == 2 * (len(names) - len(stuck))
        cluster.advertise("127.0.0.1", cluster.ports[1], broker=2)
        session.close_idle(0)
        skip_the_wait()
        deliver()
        assert versions_in(cluster) == {name: [1, 2] for name in names}


def test_only_the_event_that_is_too_large_by_itself_is_a_dead_letter(kafka):
    with Front(kafka, most_bytes=4000) as front:
        stream = subscribe(f"kafka://127.0.0.1:{front.port}", personal=True)
        record(
            *(order(f"o{number}", {"text": "x" * (5000 if number == 7 else 1)}) for number in range(20)), order("o7")
        )
        deliver(failing=True)
        letter = stream.deliveries.get()
        assert (letter.aggregate_id, letter.status) == ("o7", "dead")
        assert letter.last_error == "The message is larger than the topic's max.message.bytes."
        services.skip_dead_letter(dead_letter_id=str(letter.id))
        deliver()
    assert versions_in(kafka) == {f"o{number}": [1] for number in range(20)} | {"o7": [2]}
    assert standing.standings()[0].lag == 0


def test_missing_topic_is_named(settings, kafka):
    settings.MODLEDGER_WEBHOOK_TIMEOUT_SECONDS = 1
    kafka.control("topic_set_error", b"absent", KafkaError.UNKNOWN_TOPIC_OR_PART)
    assert outcome_of_test(f"{kafka.url}/absent") == "It has no such topic."


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_sasl_logs_in_over_mutual_tls_and_logs_nothing(kafka, tmp_path, caplog, mechanism):
    authority = Authority()
    (tmp_path / "server.pem").write_text("".join(authority.issue()))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=authority.pem)
    tls.load_cert_chain(tmp_path / "server.pem")
    tls.verify_mode = ssl.CERT_REQUIRED
    fields = dict(zip(("tls_ca", "tls_certificate", "tls_key"), (authority.pem, *authority.issue()), strict=True))
    caplog.set_level("DEBUG")
    with Front(kafka, tls=tls, login=(mechanism, "ml", "p@ss/1")) as front:
        url = f"kafka://ml:p%40ss%2F1@127.0.0.1:{front.port}/{TOPIC}?sasl={mechanism}"
        assert outcome_of_test(url, **fields) is None
        assert outcome_of_test(url.replace("ss%2F", ""), **fields) == "It did not accept the login."
        assert outcome_of_test(f"{url}&tls=true").startswith("Its certificate was not accepted")
        assert outcome_of_test(url) == "It ended the connection. Does it expect TLS or a login?"
        assert "a client certificate" in outcome_of_test(url, tls_ca=authority.pem)
    assert len(kafka.bodies()) == 1
    assert not [each for each in caplog.records if each.name.startswith("aiokafka")]


def test_broker_that_is_advertised_at_a_forbidden_address_is_never_reached_even_later(kafka, off_limits):
    stream = subscribe(kafka.url)
    record(order())
    deliver()
    with MockKafka() as other:
        other.advertise(*off_limits)
        assert outcome_of_test(other.url, event_types=["none"]) == session.NOT_ALLOWED
    with Front(kafka) as front:
        services.change_subscription(subscriber_id=stream.id, url=f"kafka://127.0.0.1:{front.port}")
        record(order())
        deliver()
        # The connected producer learns of the move when it is told that the leader has changed.
        kafka.control("broker_add", 2)
        kafka.advertise(*off_limits, broker=2)
        for partition in range(PARTITIONS):
            kafka.control("partition_set_leader", TOPIC.encode(), partition, 2)
        record(order())
        deliver(failing=True)
    assert stream.deliveries.get().last_error == session.NOT_ALLOWED
