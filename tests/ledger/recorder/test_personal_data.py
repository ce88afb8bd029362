import pytest

from ledger import errors, reading
from ledger.erasure import destroy_keys
from ledger.keys import keyring
from ledger.log import relay
from ledger.models import DataKey
from ledger.recorder import record
from moderation.content.models import Post
from tests.support.background import drift, verify
from tests.support.database import count_events, sql
from tests.support.facts import edit, member, order, post


def keys_of(**which):
    return list(DataKey.objects.filter(**which).values_list("key_id", flat=True))


def test_personal_text_is_stored_only_as_ciphertext():
    record(
        member(username="MARK"),
        post(body="MARK", metadata={"ip": "MARK"}),
        order(payload={"a": "MARK"}, subject_id="u1"),
    )
    assert count_events() == 3
    assert not sql("SELECT 1 FROM ledger_events WHERE position('MARK' IN payload || coalesce(metadata, '')) > 0")


def test_each_member_has_one_key_in_each_aggregate():
    record(post("p1"), post("p2"), post("p3", author=None))
    record(edit("p1", actor_id="editor", metadata={"ip": "x"}))
    record(edit("p1", actor_id="editor"))
    assert sorted(DataKey.objects.values_list("aggregate_id", "owner")) == [
        ("p1", "editor"),
        ("p1", "u1"),
        ("p2", "u1"),
        ("p3", ""),
    ]


def test_body_is_the_authors_whoever_edits_it_and_metadata_is_the_actors():
    record(post(), edit(actor_id="editor", metadata={"ip": "x"}), post("p2", author="u2"))
    relay.seal()
    destroy_keys(keys_of(owner="u1"), cause="test")
    shown = [event.document() for event in reading.history("post", "p1")]
    assert [(event["payload"]["body"], event["metadata"], event["erased"]) for event in shown] == [
        (None, None, ["body"]),
        (None, {"ip": "x"}, ["body"]),
    ]
    assert dict(Post.objects.values_list("id", "body")) == {"p1": None, "p2": "A body"}
    assert verify()["ok"]
    assert drift() == []


def test_subjects_payload_is_erased_whole():
    record(order(payload={"address": "1 Lane"}, subject_id="u1"))
    assert next(reading.history("order", "o1")).payload == {"address": "1 Lane"}
    destroy_keys(keys_of(owner="u1"), cause="test")
    event = next(reading.history("order", "o1"))
    assert (event.payload, list(event.erased)) == (None, ["payload"])


def test_erased_key_is_never_reused():
    record(post())
    (erased,) = keys_of()
    destroy_keys([erased], cause="test")
    record(edit())
    assert [event.payload["body"] for event in reading.history("post", "p1")] == [None, "An edited body"]
    assert keys_of(erased_at=None) not in ([], [erased])


def test_platforms_payload_cannot_pose_as_ciphertext():
    record(post())
    ciphertext = sql("SELECT convert_from(payload, 'UTF8')::json -> '$personal' FROM ledger_events")[0][0]
    record(order(payload={"$personal": ciphertext}))
    assert next(reading.history("order", "o1")).payload == {"$personal": ciphertext}


def test_wrong_master_key_reads_and_writes_nothing(monkeypatch):
    record(post())
    monkeypatch.setenv("MODLEDGER_MASTER_KEY", keyring.new_master_key())
    for attempt in (lambda: record(post("p2")), lambda: next(reading.history("post", "p1"))):
        with pytest.raises(errors.Misconfigured, match="wrong master key"):
            attempt()
    assert count_events() == 1
