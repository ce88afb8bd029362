import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from ledger.identity import services
from ledger.log import relay
from ledger.recorder import record
from tests.support.accounts import as_operator
from tests.support.database import sql
from tests.support.facts import post


def status_of(opening):
    with pytest.raises(InvalidStatus) as refused:
        opening()
    return refused.value.response.status_code


def answer(client, channel, **more):
    last = client.subscribe(channel, **more)[-1]
    return last["payload"].get("code", last["type"])


def close_code(client):
    with pytest.raises(ConnectionClosed) as closed:
        client.next()
    return closed.value.rcvd.code


def test_socket_needs_a_credential_our_origin_and_the_right_path(open_socket, api, admin_as):
    moderator, unknown = admin_as("moderator"), api("platform")
    unknown.secret = "ml_unknown"
    assert status_of(lambda: open_socket(None)) == status_of(lambda: open_socket(unknown)) == 401
    assert status_of(lambda: open_socket(moderator, path="/elsewhere/")) == 404
    for origin in ("https://forum.example", "http://127.0.0.1:1", "null", "http://["):
        assert status_of(lambda origin=origin: open_socket(moderator, origin=origin)) == 403
    assert answer(open_socket(moderator, origin=open_socket.origin), "moderation") == "subscribed"


def test_each_channel_is_authorised(open_socket, api):
    allowed = {
        role: [name for name in ("thread:t1", "moderation") if answer(client, name) == "subscribed"]
        for role in ("platform", "moderator", "operator", "auditor")
        for client in [open_socket(api(role))]
    }
    assert allowed == {
        "platform": ["thread:t1"],
        "moderator": ["thread:t1", "moderation"],
        "operator": [],
        "auditor": ["thread:t1", "moderation"],
    }


def test_bad_orders_are_refused_and_the_socket_goes_on(open_socket, api, monkeypatch):
    monkeypatch.setattr("ledger.live.sockets.CHANNELS", 1)
    client = open_socket(api("owner"))
    for text in ("", "[", "[]", "{}", b"\xff", '{"subscribe": 1}', '{"subscribe": "\\ud800"}', "[" * 5000):
        client.connection.send(text)
        assert client.next()["payload"]["code"] == "invalid"
    for name in ("nothing", "thread", "thread:", "moderation:1", "thread:\0", "thread:" + "x" * 513):
        assert answer(client, name) == "invalid"
    for after in (-2, 10**30, "1", True, 5000):
        assert answer(client, "thread:t1", after=after) == "invalid"
    assert answer(client, "thread:a:b/c") == answer(client, "thread:a:b/c") == "subscribed"
    assert answer(client, "thread:t2") == "too_large"


def test_revoked_token_gets_no_further_frame(open_socket, api):
    platform = api("platform")
    client = open_socket(platform)
    client.subscribe("thread:t1")
    with as_operator():
        services.revoke_token(token_id=platform.token.id)
    record(post())
    relay.seal()
    assert close_code(client) == 4401


def test_quiet_socket_closes_when_its_session_ends(open_socket, admin_as, monkeypatch):
    monkeypatch.setattr("ledger.live.sockets.RECHECK_SECONDS", 0.05)
    moderator = admin_as("moderator")
    client = open_socket(moderator)
    client.subscribe("moderation")
    moderator.post("/admin/logout/")
    assert close_code(client) == 4401


def test_channel_ends_when_the_role_that_allowed_it_does(open_socket, admin_as):
    client = open_socket(admin_as("moderator", "operator"))
    client.subscribe("thread:t1")
    sql("UPDATE identity_rolebinding SET active = false WHERE role = 'moderator'")
    record(post())
    relay.seal()
    assert client.next()["payload"]["code"] == "forbidden"
    assert answer(client, "thread:t1") == "forbidden"
