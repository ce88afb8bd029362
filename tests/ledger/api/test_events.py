from base64 import b64decode
from decimal import Decimal

import httpx
import pytest
from django.test import Client
from hypothesis import given
from hypothesis import strategies as st

from ledger.formats import canonical, limits, merkle
from ledger.formats.checkpoint import Checkpoint
from ledger.formats.signed_notes import Verifier
from ledger.log import relay
from ledger.recorder import receipts, record
from tests.support.accounts import refusal
from tests.support.database import count_events
from tests.support.facts import order

ORDER = {"event_type": "order.placed", "aggregate_type": "order", "aggregate_id": "o1", "payload": {}}
POST = {"event_type": "post.created", "aggregate_type": "post", "aggregate_id": "p1"}


@pytest.fixture
def platform(api):
    return api("platform")


def with_raw(field, raw, event=ORDER):
    return canonical.encode(event | {field: "HERE"}).replace(b'"HERE"', raw.encode())


def test_append_answers_201_then_200_with_a_receipt_that_verifies(platform):
    first, second = (platform.post("events/", ORDER, key="k") for _ in range(2))
    assert (first.status_code, second.status_code, second.json()) == (201, 200, first.json())
    assert receipts.is_genuine(first.json(), [Verifier.parse(platform.get("log/key/").text)])
    event = platform.get(f"events/{first.json()['event_id']}/").json()
    assert (event["recorded_by"], event["actor_id"], event["idempotency_key"]) == (platform.token.id, None, "k")


def test_header_key_covers_a_whole_batch(platform):
    batch = [ORDER, ORDER | {"idempotency_key": "own"}, ORDER]
    first, second = (platform.post("events/", batch, key="k") for _ in range(2))
    assert (first.status_code, second.status_code, second.json()) == (201, 200, first.json())
    for other in (batch[:2], [*batch, ORDER], [*batch[:2], ORDER | {"payload": {"a": 1}}]):
        assert refusal(platform.post("events/", other, key="k"))[:2] == (409, "idempotency_conflict")
    assert count_events("order.%") == 3


def test_refusal_names_the_event_of_the_batch_and_the_current_version(platform):
    problem = platform.post("events/", [ORDER, ORDER | {"expected_version": 0}]).json()
    assert (problem["status"], problem["code"], problem["index"], problem["current_version"]) == (
        409,
        "version_conflict",
        1,
        1,
    )
    assert count_events("order.%") == 0


def test_awkward_values_come_back_exactly(platform):
    payload = '{"big":123456789012345678901234567890,"exact":0.10000000000000000000000001,'
    payload += '"id":9223372036854775807,"nul":"a\\u0000b","price":1.10,"smile":"\N{BICYCLE}"}'
    for envelope in ({}, {"subject_id": "u1"}):
        event_id = platform.post("events/", with_raw("payload", payload, ORDER | envelope)).json()["event_id"]
        assert f'"payload":{payload}' in platform.get(f"events/{event_id}/").text


@pytest.mark.parametrize("number", ["9" * 4300, "-" + "9" * 4299, "9" * 5000 + ".5"], ids=["plus", "minus", "decimal"])
def test_longest_numbers_come_back_exactly(platform, number):
    event_id = platform.post("events/", with_raw("payload", f'{{"a":{number}}}')).json()["event_id"]
    assert f'"payload":{{"a":{number}}}' in platform.get(f"events/{event_id}/").text


def test_any_json_object_comes_back_equal(platform):
    leaves = st.none() | st.booleans() | st.integers() | st.decimals(allow_nan=False, allow_infinity=False) | st.text()

    @given(
        st.dictionaries(
            st.text(),
            st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8),
        )
    )
    def check(payload):
        event_id = platform.post("events/", ORDER | {"payload": payload}).json()["event_id"]
        assert platform.get(f"events/{event_id}/").json(parse_float=Decimal)["payload"] == payload

    check()


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (with_raw("payload", '{"a":[1,"\\ud800"]}'), "payload.a.1"),
        (with_raw("payload", '{"\\ud800":1}'), "payload.\\ud800"),
        (with_raw("payload", '{"a":{"b":NaN}}'), "payload.a.b"),
        (with_raw("metadata", '{"a":-Infinity}'), "metadata.a"),
        (with_raw("payload", '{"a":1,"a":2}'), "a"),
        (with_raw("payload", "[]"), "payload"),
        (with_raw("payload", '{"a":' * 65 + "1" + "}" * 65), "payload"),
        (with_raw("payload", "[" * 100_000), "payload"),
        (with_raw("payload", '{"a":' + "9" * 5000 + "}"), None),
        (with_raw("aggregate_id", '"a\\u0000"'), "aggregate_id"),
        (with_raw("aggregate_id", '"\\udfff"'), "aggregate_id"),
        (with_raw("payload", '{"a":-' + "9" * 4300 + "}"), "payload.a"),
        (with_raw("metadata", '{"a":' + "9" * 4301 + "e0}"), "metadata.a"),
        (with_raw("aggregate_id", "1.5"), "aggregate_id"),
        (with_raw("aggregate_id", "true"), "aggregate_id"),
        (with_raw("aggregate_id", "null"), "aggregate_id"),
        (with_raw("payload", '{"thread_id":"t","body":"a\\u0000"}', POST), "payload.body"),
        (with_raw("payload", '{"thread_id":"t","body":null}', POST), "payload.body"),
        (with_raw("payload", '{"thread_id":"t","body":5}', POST), "payload.body"),
        (with_raw("payload", '{"thread_id":null,"body":"b"}', POST), "payload.thread_id"),
        (with_raw("payload", '{"thread_id":"t","body":"b","autor_user_id":1}', POST), "payload.autor_user_id"),
        (
            with_raw("payload", '{"thread_id":"t","body":"b","author_user_id":"staff:1"}', POST),
            "payload.author_user_id",
        ),
        (b'{"\\ud800":1}', "\\ud800"),
        (ORDER | {"aggregate_id": "x" * 513}, "aggregate_id"),
        (ORDER | {"aggregate_type": ""}, "aggregate_type"),
        (ORDER | {"actorid": "u1"}, "actorid"),
        (ORDER | {"actor_id": "system:me"}, "actor_id"),
        (ORDER | {"occurred_at": "2020-01-01T10:00:00"}, "occurred_at"),
        (ORDER | {"occurred_at": "0001-01-01T00:00:00+10:00"}, "occurred_at"),
        (ORDER | {"occurred_at": 1577872800}, "occurred_at"),
        (ORDER | {"expected_version": 2**40}, "expected_version"),
        (ORDER | {"metadata": []}, "metadata"),
        (POST, "payload"),
        (b"\xff{}", None),
        (b"", "event_type"),
        ([], None),
        ([1], None),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_value_that_cannot_be_kept_is_a_400_that_names_its_field(platform, body, field):
    before = count_events()
    assert refusal(platform.post("events/", body)) == (400, "invalid", field)
    assert count_events() == before


def test_limits_are_exact(platform):
    def sized(size):
        return ORDER | {"payload": {"a": "x" * (size - 8)}}

    deepest = with_raw("payload", '{"a":' * 64 + "1" + "}" * 64)
    assert [platform.post("events/", body).status_code for body in (sized(limits.MIB), [ORDER] * 1000, deepest)] == [
        201
    ] * 3
    for body in (sized(limits.MIB + 1), [ORDER] * 1001, [sized(limits.MIB)] * 16):
        assert refusal(platform.post("events/", body))[:2] == (413, "too_large")
    assert refusal(platform.get("events/", limit=1001)) == (400, "invalid", "limit")


def test_feed_pages_in_order_and_shows_a_forbidden_event_as_position_and_hash(platform):
    record(*[order(payload={"n": n}) for n in range(5)])
    relay.seal()
    record(order("unsealed"))
    events, link = [], "events/?limit=4"
    while link:
        page = platform.get(link).json()
        events, link = events + page["results"], page["next"]
    assert [event["position"] for event in events] == list(range(len(events)))
    assert set(events[0]) == {"position", "audit_hash"}
    assert [event["payload"]["n"] for event in events if "payload" in event] == [0, 1, 2, 3, 4]
    (summary,) = platform.get("events/", after=len(events) - 2, view="summary").json()["results"]
    assert (summary["event_id"], "payload" in summary) == (events[-1]["event_id"], False)


def test_page_of_large_events_is_cut_short_and_continues(platform, monkeypatch):
    monkeypatch.setattr(limits, "READ_BYTES", 10_000)
    record(*[order(payload={"a": "x" * 6000}) for _ in range(5)])
    relay.seal()
    for path in ("events/", "history/order/o1/"):
        page = platform.get(path).json()
        assert len([event for event in page["results"] if "payload" in event]) == 2
        assert page["next"]


def test_outsider_can_check_a_proof_and_that_the_log_only_grew(platform):
    key = Verifier.parse(platform.get("log/key/").text)
    receipt = platform.post("events/", ORDER).json()
    proof = platform.get(f"events/{receipt['event_id']}/proof/").json()
    old = Checkpoint.parse(proof["checkpoint"])
    leaf = merkle.leaf_hash(bytes.fromhex(receipt["audit_hash"]))
    assert merkle.is_included(leaf, proof["position"], old.size, list(map(b64decode, proof["hashes"])), old.root)
    platform.post("events/", [ORDER] * 5)
    relay.seal()
    new = Checkpoint.parse(platform.get("log/checkpoint/").text)
    hashes = platform.get(f"log/consistency/?from={old.size}&to={new.size}").json()["hashes"]
    assert merkle.is_consistent(old.size, new.size, list(map(b64decode, hashes)), old.root, new.root)
    assert (old.is_signed_by([key]), new.is_signed_by([key]), new.size - old.size) == (True, True, 5)
    assert refusal(platform.get(f"log/consistency/?from=1&to={new.size + 1}")) == (400, "invalid", "to")


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", "Basic abc", "Bearer \xff"])
def test_request_without_a_valid_token_is_a_401(header):
    response = Client().get("/api/v1/events/", headers={"Authorization": header} if header else {})
    assert (refusal(response)[:2], response["WWW-Authenticate"]) == ((401, "not_authenticated"), "Bearer")


@pytest.mark.parametrize(
    "path",
    ["events/nonsense/", "events/0198c0de-0000-7000-8000-000000000000/proof/", "nowhere/", "jobs/x/", "history/a/%00/"],
)
def test_unknown_thing_is_a_404(api, path):
    assert refusal(api("owner").get(path))[:2] == (404, "not_found")


def test_real_server_takes_a_chunked_body_and_refuses_a_huge_one_unread(platform, processes):
    with httpx.Client(
        base_url=processes.serve().url, headers={"Authorization": f"Bearer {platform.secret}"}, trust_env=False
    ) as client:
        body = canonical.encode(ORDER)
        assert client.post("/api/v1/events/", content=iter([body[:9], body[9:]])).status_code == 201
        assert client.post("/api/v1/events/", content=b" " * (17 * limits.MIB)).json()["code"] == "too_large"


@pytest.mark.parametrize(("path", "only_https"), [("/api/v1/events", False), ("/api/v1/events/", True)])
def test_redirected_write_stays_a_write(api, settings, path, only_https):
    settings.SECURE_SSL_REDIRECT = only_https
    answer = api("platform").post(path, ORDER)
    assert (answer.status_code, answer["Location"].endswith("/api/v1/events/")) == (308, True)


def test_key_of_a_single_event_is_a_conflict_for_a_longer_batch(platform):
    platform.post("events/", ORDER, key="k")
    assert refusal(platform.post("events/", [ORDER, ORDER], key="k"))[:2] == (409, "idempotency_conflict")
    assert count_events("order.%") == 1
