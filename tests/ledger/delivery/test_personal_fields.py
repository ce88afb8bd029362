"""A webhook carries only the personal fields that whoever asked for it may read."""

import pytest

from ledger.recorder import record
from tests.support.accounts import refusal
from tests.support.delivery import deliver
from tests.support.facts import member, order, post, record_as_first_release
from tests.support.moderating import done, made

TYPES = ["user.*", "post.*", "order.*"]


@pytest.fixture(autouse=True)
def history():
    record(
        member(username="secret"),
        post(body="secret", metadata={"ip": "secret"}),
        order("o1", {"a": "secret"}, actor_id="u1"),
    )
    record_as_first_release(order("o2", {"a": "secret"}, actor_id="u1"))
    record(order("o3", {"total": 3}))
    deliver()


def secrets_sent(receiver):
    receiver.requests.clear()
    deliver()
    assert len(receiver.requests) == 5
    return sum(request.body.count(b"secret") for request in receiver.requests)


def test_operator_gets_everything_but_personal_fields_and_is_told_so(api, admin_as, receiver):
    operator, body = api("operator"), {"url": receiver.url, "event_types": TYPES, "position": 0}
    webhook = made(operator.post("subscriptions/", body))
    assert (secrets_sent(receiver), webhook["personal"]) == (0, False)
    assert [data["withheld"] for data in receiver.accepted] == [
        ["username"],
        ["body", "metadata"],
        ["payload"],
        ["payload"],
        ["payload"],
    ]
    assert (receiver.accepted[1]["payload"]["thread_id"], receiver.accepted[4]["payload"]) == ("t1", None)
    assert "Not sent" in admin_as("operator").get(f"/admin/subscribers/{webhook['id']}/").text
    assert refusal(operator.post("subscriptions/", body | {"personal": True})) == (403, "forbidden", "personal")


def test_rewinding_keeps_personal_fields_only_for_a_reader_and_never_adds_them_unasked(api, receiver):
    owner, operator = api("owner"), api("operator")
    webhook = made(owner.post("subscriptions/", {"url": receiver.url, "event_types": TYPES, "position": 0}))
    assert secrets_sent(receiver) == 5
    for asker, body, personal in (
        (owner, {}, True),
        (operator, {}, False),
        (owner, {}, False),
        (owner, {"personal": True}, True),
    ):
        answer = done(asker.post(f"subscriptions/{webhook['id']}/rewind/", body))
        assert (secrets_sent(receiver), answer["personal"]) == (5 * personal, personal)


@pytest.mark.parametrize(("roles", "allowed"), [(["operator"], False), (["operator", "auditor"], True)])
def test_admin_follows_the_same_rule(admin_as, receiver, roles, allowed):
    client, form = (
        admin_as(*roles),
        {"url": receiver.url, "event_types": ",".join(TYPES), "position": 0, "personal": "on"},
    )
    assert client.get("/admin/subscribers/do/add").context["form"]["personal"].value() is allowed
    assert ("whsec_" in client.post("/admin/subscribers/do/add", form).text) is allowed
