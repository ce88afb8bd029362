import json
import tracemalloc

import pytest

from ledger.errors import LedgerError
from ledger.formats import canonical
from ledger.formats.limits import MIB
from ledger.recorder import NewEvent, draft_all
from tests.support.accounts import refusal

EVENT = b'{"event_type":"order.placed","aggregate_type":"order","aggregate_id":1,"payload":%b}'
SIZE = 8 * MIB


def many(item):
    return b"[" + (item + b",") * (SIZE // (len(item) + 1)) + item + b"]"


def _items(raw):
    body = canonical.parse_lazily(raw)
    return [body] if isinstance(body, dict) else body


FAR_PAST = {
    "lists": (lambda: many(b"[]"), 413, None, None),
    "events": (lambda: many(EVENT % b"{}"), 413, None, None),
    "decimals in a payload": (lambda: EVENT % b'{"a":%b}' % many(b"1.0"), 413, "payload", None),
    "text in a payload": (lambda: EVENT % b'{"a":"%b"}' % (b"x" * SIZE), 413, "payload", None),
    "the second event": (lambda: b'[%b, {"metadata":{"a":%b}}]' % (EVENT % b"{}", many(b"{}")), 413, "metadata", 1),
    "another field": (lambda: b'\xef\xbb\xbf {"reason":%b}' % many(b"1.0"), 413, None, None),
    "a repeated field": (lambda: b'{"payload":%b,"payload":{}}' % many(b"[]"), 413, None, None),
    "a batch in a batch": (lambda: b"[%b]" % many(b"[]"), 413, None, 0),
    "cut short": (lambda: many(b"[]")[:-1], 400, None, None),
    "nesting": (lambda: b"[" * SIZE, 400, "payload", None),
}


@pytest.mark.parametrize("name", FAR_PAST)
def test_json_far_past_a_limit_is_refused_before_it_becomes_objects(name):
    make, *expected = FAR_PAST[name]
    raw = make()
    tracemalloc.start()
    try:
        with pytest.raises(LedgerError) as refused:
            draft_all(map(NewEvent.from_json, _items(raw)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert [refused.value.status, refused.value.field, refused.value.index] == expected
    assert peak < 4 * SIZE


@pytest.mark.parametrize(
    "spelled",
    [
        lambda: b'{"a":"%b"}' % (rb"\u0078" * (MIB - 8)),
        lambda: b'{"a":"%b"}' % (b"," * (MIB - 8)),
        lambda: json.dumps({"a": [[]] * (MIB // 3 - 3)}, indent=8).encode(),
    ],
    ids=["escaped", "punctuation", "indented"],
)
def test_payload_at_the_limit_is_taken_however_it_is_spelled(api, spelled):
    assert api("platform").post("events/", EVENT % spelled()).status_code == 201


def test_full_batch_of_long_events_is_parsed():
    raw = b"[%b]" % b",".join([EVENT % b'{"a":"%b"}' % (b"x, " * 1000)] * 1000)
    assert len(list(_items(raw))) == 1000


def test_nan_in_a_long_body_is_still_named(api):
    body = b"[%b]" % b",".join([EVENT % b'{"a":"%b"}' % (b"x" * (MIB // 2))] * 3 + [EVENT % b'{"b":NaN}'])
    assert refusal(api("platform").post("events/", body)) == (400, "invalid", "payload.b")
