from itertools import pairwise

import pytest
from django.db import transaction

from ledger import reading
from ledger.delivery.handlers import caused_by
from ledger.formats.ids import stream_of
from ledger.integrity.replay import params_for
from ledger.jobs import services as jobs
from ledger.log import relay
from ledger.recorder import record
from ledger.store import event_store
from moderation.content.search import rebuilds, subscribers, threads
from moderation.content.search.models import Document, Rebuild
from tests.support.accounts import refusal
from tests.support.background import drift
from tests.support.database import count_events, sql
from tests.support.facts import edit, fact, import_bicycles, post, thread
from tests.support.searching import delivered, hits, ids, moderated

POSTS = [f"p{n}" for n in range(10)]


@pytest.fixture
def long_thread(monkeypatch):
    monkeypatch.setattr(threads, "BATCH", 3)
    monkeypatch.setattr(rebuilds, "BATCH", 4)
    delivered(thread(title="Brakes"), *[post(post_id, "squeal") for post_id in POSTS])


def logged(prefix):
    relay.seal()
    return [
        event for event in reading.opened(event_store.sealed(0, 1000)) if event.stored.event_type.startswith(prefix)
    ]


@pytest.mark.parametrize(
    ("before", "change", "query"),
    [
        ([], fact("thread.updated", "t1", {"title": "Rotors"}), {"q": "rotors squeal"}),
        ([], fact("thread.moved", "t1", {"category_id": "repair"}), {"q": "squeal", "category_id": "repair"}),
        ([fact("thread.deleted", "t1")], fact("thread.undeleted", "t1"), {"q": "squeal"}),
        ([moderated("thread.hidden", "t1")], moderated("thread.restored", "t1"), {"q": "squeal"}),
    ],
)
def test_threads_change_reaches_all_its_posts_by_a_chain_of_causes(long_thread, api, before, change, query):
    delivered(*before)
    assert ids(api("platform"), **query) == []
    (cause,) = delivered(change)
    assert sorted(ids(api("platform"), **query)) == POSTS
    chain = [event.stored for event in logged("search.") if event.data.cause_event_id == cause.event_id]
    assert [step.causation_id for step in chain] == [cause.event_id, chain[0].event_id, chain[1].event_id]
    assert chain[0].idempotency_key.startswith(f"search.thread_posts:{cause.event_id}:")


def test_short_thread_needs_no_chain_and_may_come_after_its_posts(api):
    delivered(post(body="squeal"))
    delivered(thread(title="Brakes"))
    assert ids(api("platform"), "brakes squeal") == ["p1"]
    assert count_events("search.%") == 0


def test_many_threads_changed_together_are_all_followed(api, monkeypatch):
    monkeypatch.setattr(threads, "BATCH", 2)
    monkeypatch.setattr(threads, "BATCHES_AT_ONCE", 1)
    delivered(*[event for n in range(5) for event in (thread(f"t{n}"), post(f"p{n}", thread_id=f"t{n}"))])
    delivered(*[fact("thread.updated", f"t{n}", {"title": "Rotors"}) for n in range(5)])
    assert len(ids(api("platform"), "rotors", aggregate_type="post")) == 5
    assert count_events("search.%") == 3


def test_repeated_messages_fork_no_chain_even_when_posts_came_since(long_thread):
    delivered(fact("thread.updated", "t1", {"title": "Rotors"}))
    rebuilds.start()
    delivered()

    @transaction.atomic
    def repeat_all():
        subscribers.index_changes(logged("thread.updated"))
        for event in logged(("search.thread_posts_requested", "search.rebuild_requested")):
            with caused_by(event):
                subscribers.index_batch(event)

    recorded = count_events()
    repeat_all()
    assert count_events() == recorded
    delivered(*[post(f"new{n}") for n in range(20)])
    repeat_all()
    causes = [event.stored.causation_id for event in logged("search.")]
    assert len(set(causes)) == len(causes)


def test_rebuild_repairs_the_index_a_batch_a_message_while_search_answers(long_thread, api):
    platform, operator = api("platform"), api("operator")
    sql("UPDATE search_document SET stream = %s WHERE stream = %s", [b"a stray's stream", stream_of("post", "p0")])
    started = operator.post("search/rebuilds/")
    assert started.status_code == 202
    assert refusal(operator.post("search/rebuilds/"))[:2] == (409, "invalid_transition")
    while (last := logged("search.")[-1]).stored.event_type != "search.rebuild_completed":
        assert set(POSTS[1:]) <= set(ids(platform, "squeal"))
        with transaction.atomic():
            subscribers.index_batch(last)
    assert sorted(ids(platform, "squeal")) == POSTS
    assert Document.objects.count() == 11
    assert (last.data.step, last.data.totals) == (5, {"thread": 1, "post": 10, "content.item": 0})
    assert operator.get(f"search/rebuilds/{started.json()['id']}/").json()["status"] == "completed"
    assert platform.post("search/rebuilds/").status_code == 403


def test_operator_rebuilds_from_the_admin(long_thread, admin_as):
    operator = admin_as("operator")
    page = operator.post("/admin/search/rebuild/do/rebuild", {"entity_type": "post"}, follow=True)
    assert "The rebuild is running" in page.text
    delivered()
    assert "The rebuild is complete" in operator.get(page.request["PATH_INFO"]).text
    assert Rebuild.objects.values_list("threads", "posts").get() == (0, 10)
    assert all(later.stored.causation_id == step.stored.event_id for step, later in pairwise(logged("search.")))
    assert admin_as("moderator").post("/admin/search/rebuild/do/rebuild").status_code == 403
    assert drift() == []


def test_search_stays_right_while_state_tables_are_empty_and_after_replay(long_thread, api):
    platform = api("platform")
    record(moderated("post.hidden", "p0"), edit("p1", "silence"))
    rebuilds.start()
    sql("TRUNCATE content_post, content_thread, search_rebuild")
    delivered()
    assert sorted(ids(platform, "brakes squeal")) == POSTS[2:]
    while_empty = hits(platform, "brakes")
    jobs.run_here("replay", **params_for())
    assert hits(platform, "brakes") == while_empty


def test_real_community_is_found_the_same_before_and_after_a_rebuild(api):
    import_bicycles()
    delivered()
    platform = api("platform")
    known = {"suggest a domain name": "1", "bike touring camping": "7", "rep synchronized": "13", "mtb track": "21"}
    before = {q: hits(platform, q) for q in [*known, "helmet", '"off topic" -shopping']}
    for q, thread_id in known.items():
        assert (before[q][0]["aggregate_type"], before[q][0]["aggregate_id"]) == ("thread", thread_id)
    assert count_events("search.%") == count_events("ledger.member_notified") == 0

    sql("TRUNCATE search_document")
    rebuilds.start()
    delivered()
    assert Rebuild.objects.values_list("status", "threads", "posts").get() == ("completed", 453, 3872)
    assert {q: hits(platform, q) for q in before} == before
