import json
import socket

import pytest
from websockets.exceptions import ConnectionClosed

from ledger.live import frames
from ledger.log import relay
from ledger.recorder import NewEvent, WorkflowEvent, record
from moderation import events as moderation
from moderation.content import events as content
from tests.support.background import wait_for
from tests.support.database import sql
from tests.support.facts import edit, fact, order, post, thread

LISTENERS = "FROM pg_stat_activity WHERE application_name = 'modledger live' AND query LIKE 'LISTEN%%'"


def sealed(*events):
    receipts = record(*events)
    relay.seal()
    return receipts


def hiding(post_id="p1"):
    return WorkflowEvent(post_id, content.PostHidden("a1", "post", post_id, "A private reason"))


def positions(found):
    return [frame["position"] for frame in found if frame["type"] == "thread.update"]


def test_thread_and_post_events_reach_only_that_threads_channel_as_ids(open_socket, api):
    client = open_socket(api("platform"))
    client.subscribe("thread:t1")
    receipts = sealed(
        thread(title="A private title"),
        post("p9", thread_id="t2"),
        NewEvent("post.liked", "reaction", "t1", {}),
        post(body="A private body"),
        edit(),
        hiding(),
    )
    found = [client.next() for _ in range(4)]
    assert [frame["event_id"] for frame in found] == [receipts[n].event_id for n in (0, 3, 4, 5)]
    assert found[3] | {"occurred_at": None} == {
        "type": "thread.update",
        "channel": "thread:t1",
        "event_id": receipts[5].event_id,
        "position": 6,
        "occurred_at": None,
        "schema_version": 1,
        "payload": {"thread_id": "t1", "post_id": "p1", "event_type": "post.hidden"},
    }
    assert "private" not in json.dumps(found)


def test_reports_actions_suspensions_and_appeals_invalidate_the_queue(open_socket, api):
    client = open_socket(api("moderator"))
    client.subscribe("moderation")
    sealed(
        post(),
        WorkflowEvent("r1", moderation.ReportCreated("r1", "post", "p1", "c1", "u2", 1, "Spam")),
        hiding(),
        edit(),
        WorkflowEvent("a1", moderation.AppealFiled("a1", "r1", "report", "u2", "Look again")),
    )
    found = [client.next() for _ in range(3)]
    assert {frame["type"] for frame in found} == {"moderation.queue.invalidate"}
    assert [frame["payload"]["event_type"] for frame in found] == ["report.created", "post.hidden", "appeal.filed"]
    watches = frames.families["moderation"].watches
    names = ("user.suspended", "user.suspension_revoked", "user.suspension_expired", "moderation_action.reversed")
    assert all(watches(frames.registry.event_types[name]) for name in names)


@pytest.mark.parametrize("page_events", [1000, 10, 2])
def test_client_that_reconnects_gets_what_it_missed_once_and_in_order(open_socket, api, monkeypatch, page_events):
    monkeypatch.setattr(frames, "PAGE_EVENTS", page_events)
    platform = api("platform")
    sealed(post())
    first = open_socket(platform)
    reached = first.subscribe("thread:t1")[-1]["position"]
    first.connection.close()
    sealed(*[event for n in range(15) for event in (edit(), order(f"o{n}"), post(f"x{n}", thread_id="t2"))])

    second = open_socket(platform)
    second.send(subscribe="thread:t1", after=reached)
    sealed(edit(), fact("post.deleted", "p1"))
    found = [second.next() for _ in range(18)]
    assert positions(found) == [*range(reached + 1, reached + 46, 3), reached + 46, reached + 47]


def test_catch_up_of_large_posts_comes_in_bounded_reads(open_socket, api, monkeypatch):
    monkeypatch.setattr("ledger.formats.limits.READ_BYTES", 3000)
    sealed(post(), *[edit(body="x" * 1000) for _ in range(9)])
    assert frames.page([frames.channel_named("thread:t1")], 0, 10)[1] < 10
    assert positions(open_socket(api("platform")).subscribe("thread:t1", after=-1)) == list(range(10))


def test_post_whose_row_is_gone_still_finds_its_thread(open_socket, api):
    sealed(post(), edit())
    sql("DELETE FROM content_post")
    assert positions(open_socket(api("platform")).subscribe("thread:t1", after=-1)) == [0, 1]


def test_unsubscribed_channel_goes_quiet(open_socket, api):
    client = open_socket(api("platform"))
    client.subscribe("thread:t1")
    client.subscribe("thread:t2")
    client.send(unsubscribe="thread:t1")
    assert client.next()["type"] == "unsubscribed"
    sealed(thread("t1"), thread("t2"))
    assert client.next()["channel"] == "thread:t2"


def test_lost_listen_connection_heals_and_loses_nothing(open_socket, api):
    client = open_socket(api("platform"))
    client.subscribe("thread:t1")
    ((pid,),) = wait_for(lambda: sql(f"SELECT pid {LISTENERS}", []))
    sql("SELECT pg_terminate_backend(%s, 5000)", [pid])
    sealed(post())
    assert client.next()["payload"]["event_type"] == "post.created"
    sealed(edit())
    assert client.next()["payload"]["event_type"] == "post.updated"
    assert sql(f"SELECT pid <> %s {LISTENERS}", [pid]) == [(True,)]


def test_client_that_stops_reading_is_dropped_and_delays_no_other(open_socket, api, monkeypatch):
    monkeypatch.setattr("ledger.live.sockets.SEND_SECONDS", 1)
    narrow = socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
    narrow.connect(open_socket.address)
    platform = api("platform")
    slow, quick = (
        open_socket(platform, sock=narrow, max_queue=1, compression=None),
        open_socket(platform, max_queue=None),
    )
    # The longest ids make frames of 6 kB, so that these are more than the system will buffer.
    long_id = "🚲" * 512
    slow.subscribe(f"thread:{long_id}")
    quick.subscribe(f"thread:{long_id}")
    sealed(post(long_id, thread_id=long_id), *[edit(long_id) for _ in range(999)])
    assert len({quick.next()["event_id"] for _ in range(1000)}) == 1000
    wait_for(lambda: sum(map(len, open_socket.hub._followers.values())) == 1)
    with pytest.raises(ConnectionClosed):
        [slow.next() for _ in range(1000)]


def test_client_with_too_long_a_backlog_is_told_to_reconnect(open_socket, api, monkeypatch):
    monkeypatch.setattr("ledger.live.sockets.BACKLOG_FRAMES", 5)
    client = open_socket(api("platform"))
    client.subscribe("thread:t1")
    sealed(post(), *[edit() for _ in range(9)])
    with pytest.raises(ConnectionClosed) as closed:
        client.next()
    assert closed.value.rcvd.code == 1013
