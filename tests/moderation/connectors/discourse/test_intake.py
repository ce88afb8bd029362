import json
from itertools import permutations

import pytest
from django.test import Client

from ledger import reading
from ledger.identity.models import Member
from ledger.notifications.models import Notification
from moderation.connectors.models import Enforcement, Tombstone
from moderation.content.models import Post, Thread
from moderation.models import Action, Case, Report, Suspension
from tests.support import connecting, privacy
from tests.support.accounts import refusal
from tests.support.background import drift
from tests.support.database import count_events, sql
from tests.support.delivery import deliver
from tests.support.discourse import KEY
from tests.support.discourse_forum import IP_ADDRESS, MODERATOR, Hook, days_ago
from tests.support.facts import shared_data
from tests.support.moderating import done, event_types


def post(there):
    return Post.objects.get(id=f"forum:{there['id']}")


def tables_holding(text):
    tables = [name for (name,) in sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    found = "SELECT 1 FROM {} AS row WHERE strpos(row::text, %s) > 0 OR strpos(row::text, %s) > 0"
    return {name for name in tables if sql(found.format(name), [text, text.encode().hex()])}


def test_webhooks_bring_members_threads_and_posts_without_a_request(forum):
    reply, thread, bob = post(forum.reply), Thread.objects.get(), Member.objects.get(id="forum:2")
    assert (reply.body, reply.author_user_id, reply.thread_id) == ("Buy <my> snake oil", "forum:2", "forum:1")
    assert (reply.url, reply.created_at.isoformat()[:19]) == (f"{forum.url}/p/2", forum.reply["created_at"][:19])
    assert (thread.title, thread.author_user_id, thread.category_id) == ("Chains", "forum:1", "forum:4")
    assert (bob.username, bob.email) == ("bob", "bob@example.org")
    assert not forum.requests


def test_no_address_key_or_secret_is_stored_and_text_only_where_erasure_reaches(forum):
    forum.flag(forum.reply, forum.cy)
    forum.deliver()
    connecting.poll("forum")
    assert [tables_holding(text) for text in (IP_ADDRESS, KEY, forum.secret)] == [set()] * 3
    assert tables_holding("snake oil") == {"content_post"}


@pytest.mark.parametrize("signature", [None, "sha256=00", "sha256=é", "of other bytes"])
def test_a_webhook_with_a_bad_signature_is_refused_and_shows_in_the_health(empty, signature):
    empty.add_user("ann")
    (hook,) = empty.lose_hooks()
    same_json = Hook(hook.name, json.dumps(json.loads(hook.body), indent=1).encode())
    given = {"X-Discourse-Event-Signature": signature} if signature else {}
    headers = same_json.headers(empty.secret) if signature == "of other bytes" else given
    assert Client().post("/hooks/forum/", hook.body, "application/json", headers=headers).status_code == 401
    assert (Member.objects.count(), empty.health()["unsigned_webhooks"]) == (0, 1)


def test_a_signed_body_that_is_not_discourses_is_refused_and_one_of_no_interest_is_taken(empty, caplog):
    for body in (b"not JSON", b'{"post": {"raw": "private words"}}', b'{"user": 1}', b"[" * 100_000):
        assert refusal(empty.post_hook(Hook("post_created", body)))[:2] == (400, "invalid")
    assert "private words" not in caplog.text
    empty.deliver([Hook("ping", b'{"ping": "OK"}'), Hook("post_liked", b'{"like": {}}')])
    assert empty.health()["last_webhook_at"]
    assert Client().post("/hooks/other/").status_code == 404


def test_a_long_post_and_one_with_a_nul_come_in_and_a_refused_one_stops_no_other(forum):
    long, odd = (forum.add_post(forum.bob, forum.topic, raw) for raw in ("x" * 200_000, "a\0b"))
    forum.deliver()
    assert (len(post(long).body), post(odd).body) == (200_000, "a\ufffdb")
    forum.add_post(forum.bob, forum.topic, "x" * 1_100_000)
    after = forum.add_post(forum.bob, forum.topic, "Fine")
    connecting.poll("forum")
    assert (post(after).body, Post.objects.count(), forum.health()["skipped_records"] > 0) == ("Fine", 5, True)


def test_in_any_order_and_twice_a_posts_webhooks_leave_its_last_text_and_every_revision(forum):
    for order in permutations(range(3)):
        there = forum.add_post(forum.bob, forum.topic, "one")
        forum.edit(there, "two")
        forum.edit(there, "three")
        hooks = forum.lose_hooks()
        forum.deliver([hooks[index] for index in order])
        before = count_events()
        forum.deliver(hooks)
        texts = {event.data.body for event in reading.history("post", post(there).id)}
        assert (post(there).body, texts, count_events()) == ("three", {"one", "two", "three"}, before)


def test_a_deletion_that_comes_before_its_post_is_kept_and_an_old_one_does_not_undo_a_recovery(forum):
    there = forum.add_post(forum.bob, forum.topic, "Oops")
    forum.destroy(there, forum.bob)
    created, destroyed = forum.lose_hooks()
    forum.deliver([destroyed, created])
    assert (post(there).deleted, post(there).hidden) == (True, False)
    forum.recover(there)
    forum.deliver()
    forum.deliver([destroyed])
    assert event_types("post", post(there).id) == ["post.created", "post.deleted", "post.undeleted"]


def test_the_deletion_of_a_member_who_was_never_seen_waits_for_them(empty):
    ann = empty.add_user("ann")
    (created,) = empty.lose_hooks()
    del empty.users[ann["id"]]
    empty.deliver([Hook("user_destroyed", json.dumps({"user": {"id": 1, "username": "ann"}}).encode())])
    assert Member.objects.get().deleted
    empty.deliver([Hook("post_destroyed", b'{"post": {"id": 1}}'), created])
    assert Tombstone.objects.count() == 1
    gone = empty.add_post(ann, empty.add_topic(ann, "Gone"), "Gone for good")
    del empty.posts[gone["id"]]
    empty.deliver()
    connecting.poll("forum")
    assert (post(gone).deleted, Tombstone.objects.count()) == (True, 0)


def test_polling_takes_the_present_text_even_if_the_platform_dates_it_earlier(forum):
    forum.edit(forum.first, "Which wax?", days_ago(1))
    forum.deliver()
    forum.edit(forum.first, "Which grease?", days_ago(1.5))
    connecting.poll("forum")
    assert post(forum.first).body == "Which grease?"


def test_an_old_title_or_name_does_not_replace_the_present_one(forum):
    for word in ("first", "second"):
        forum.rename(forum.topic, word)
        forum.bob["username"] = word
        forum.send("user_updated", forum.bob)
    forum.deliver(forum.lose_hooks()[::-1])
    assert (Thread.objects.get().title, Member.objects.get(id="forum:2").username) == ("second", "second")


def test_when_its_author_deletes_a_post_its_text_stays(forum):
    forum.reply["user_deleted"] = True
    forum.edit(forum.reply, "(post deleted by author)")
    forum.deliver()
    assert (post(forum.reply).body, post(forum.reply).deleted, Action.objects.count()) == (
        "Buy <my> snake oil",
        True,
        0,
    )


def test_polling_catches_all_that_webhooks_lost(forum):
    connecting.poll("forum")
    other, doomed = forum.add_topic(forum.cy, "Tyres"), forum.add_topic(forum.cy, "Doomed")
    forum.add_post(forum.cy, doomed, "Soon gone")
    moved, last = (forum.add_post(forum.bob, forum.topic, raw) for raw in ("Moves", "The newest"))
    connecting.poll("forum")
    forum.edit(forum.first, "Which wax?")
    forum.destroy(last, forum.bob)
    forum.destroy(doomed, forum.cy)
    moved.update(topic_id=other["id"], user_id=forum.cy["id"])
    forum.flag(forum.reply, forum.cy)
    del forum.users[forum.ann["id"]]
    connecting.poll("forum")
    assert (post(forum.first).body, post(last).deleted, Thread.objects.get(title="Doomed").deleted) == (
        "Which wax?",
        True,
        True,
    )
    assert (post(moved).thread_id, post(moved).author_user_id) == ("forum:2", "forum:3")
    assert (Report.objects.get().target_id, Member.objects.get(deleted=True).id) == ("forum:2", "forum:1")
    before = count_events()
    connecting.poll("forum")
    assert (count_events(), drift()) == (before, [])


def test_a_pass_reads_all_new_posts_though_they_fill_several_pages(forum, monkeypatch):
    connecting.poll("forum")
    monkeypatch.setattr("moderation.connectors.discourse.walks.SWEPT_PAGES", 1)
    for number in range(120):
        forum.add_post(forum.bob, forum.topic, f"Post {number}")
    connecting.poll("forum")
    assert Post.objects.count() == 122


def test_flags_come_with_their_reason_and_reporter_once_and_past_the_limit_on_reports(forum, settings):
    settings.MODLEDGER_REPORTS_PER_MINUTE = 1
    forum.flag(forum.reply, forum.cy, 8)
    forum.flag(forum.reply, forum.ann, 3)
    forum.flag(forum.first, forum.cy, 10)
    forum.deliver(forum.lose_hooks() * 2)
    connecting.poll("forum")
    assert set(Report.objects.values_list("target_id", "reporter_id", "reason")) == {
        ("forum:2", "forum:3", "spam"),
        ("forum:2", "forum:1", "off-topic"),
        ("forum:1", "forum:3", "illegal"),
    }
    assert (Case.objects.count(), count_events("report.%")) == (2, 3)


def test_a_flags_details_are_its_reporters_words(forum):
    forum.flag(forum.reply, forum.cy, 7, "He sells <this> & that")
    forum.deliver()
    assert Report.objects.get().details == "He sells <this> & that"


@pytest.mark.parametrize("with_webhook", [True, False])
def test_a_flag_that_is_decided_there_closes_its_case_and_is_not_sent_back(forum, with_webhook):
    flagged = forum.flag(forum.reply, forum.cy)
    forum.deliver()
    forum.decide(flagged, 2)
    forum.deliver() if with_webhook else connecting.poll("forum")
    connecting.enforce()
    assert (Case.objects.get().resolution, Enforcement.objects.count()) == ("dismissed", 0)


def test_a_case_with_a_report_from_elsewhere_outlives_its_flag(forum, desk):
    flagged = forum.flag(forum.reply, forum.cy)
    forum.deliver()
    desk.report("forum:1", "forum:2")
    forum.decide(flagged, 2)
    forum.deliver()
    assert Case.objects.get().status == "open"


def test_a_private_message_or_whisper_comes_in_only_when_reported(forum):
    topic = forum.add_topic(forum.bob, "Psst", to=forum.cy)
    greeting, threat = (forum.add_post(forum.bob, topic, raw) for raw in ("Hello there", "Or else"))
    forum.add_post(forum.ann, forum.topic, "Staff only", post_type=4)
    forum.destroy(greeting)
    forum.deliver()
    connecting.poll("forum")
    assert (Post.objects.count(), Thread.objects.count(), Action.objects.count(), Tombstone.objects.count()) == (
        2,
        1,
        0,
        0,
    )
    forum.flag(threat, forum.cy)
    forum.deliver()
    assert (post(threat).body, post(threat).private, Post.objects.count()) == ("Or else", True, 3)


def test_the_owner_can_ask_for_all_private_messages(forum):
    message = forum.add_post(forum.bob, forum.add_topic(forum.bob, "Psst", to=forum.cy), "Hello there")
    done(forum.owner.post("connections/forum/change/", {"private_messages": True}))
    connecting.poll("forum")
    assert (post(message).private, Thread.objects.get(title="Psst").private) == (True, True)


def test_sanctions_made_there_are_decisions_from_elsewhere_and_go_nowhere(forum, desk):
    forum.destroy(forum.reply)
    forum.suspend(forum.bob, days_ago(-7), "Adverts")
    forum.topic["closed"] = True
    forum.add_topic(MODERATOR, "Be civil", to=forum.cy, is_warning=True)
    forum.deliver(forum.lose_hooks() * 2)
    connecting.poll("forum")
    suspension = Suspension.objects.get()
    assert (suspension.reason, suspension.external_decided_by, suspension.user_id) == ("Adverts", "mod", "forum:2")
    assert suspension.valid_to.isoformat()[:19] == forum.bob["suspended_till"][:19]
    taken = Action.objects.exclude(external_id=None).values_list("action", "user_id")
    assert sorted(taken) == [("hide", "forum:2"), ("lock", "forum:1"), ("warn", "forum:3")]
    assert (post(forum.reply).hidden, post(forum.reply).deleted) == (True, True)

    during = forum.add_post(forum.bob, forum.topic, "Slipped through")
    forum.deliver()
    forum.recover(forum.reply)
    forum.unsuspend(forum.bob)
    connecting.poll("forum")
    connecting.enforce()
    assert (post(forum.reply).hidden, desk.state("user", "forum:2")["suspended"]) == (False, False)
    assert (post(during).body, forum.writes) == ("Slipped through", [])
    assert {one["enforcement"] for one in desk.read("actions/") + desk.read("suspensions/")} == {None}


def test_nothing_of_an_erased_member_comes_back_and_that_blocks_nothing(forum):
    assert privacy.erased("user", "forum:2").status == "completed"
    forum.edit(forum.reply, "More snake oil")
    unseen = forum.add_post(forum.bob, forum.topic, "Fresh snake oil")
    other = forum.add_post(forum.cy, forum.topic, "Wax is fine")
    forum.flag(unseen, forum.cy)
    forum.flag(other, forum.bob)
    forum.flag(other, forum.ann)
    forum.suspend(forum.bob, days_ago(-7), "Sold snake oil")
    forum.deliver()
    # Discourse gives a deleted member's posts to nobody.
    forum.reply["user_id"] = None
    connecting.poll("forum")
    assert (tables_holding("snake oil"), tables_holding("bob@example.org")) == (set(), set())
    assert (post(other).body, Report.objects.get().reporter_id) == ("Wax is fine", "forum:1")
    assert count_events("%denied") == 0


def test_a_post_that_was_erased_alone_stays_erased(forum):
    privacy.erased("post", "forum:2")
    forum.edit(forum.reply, "More snake oil")
    forum.deliver()
    connecting.poll("forum")
    assert (tables_holding("snake oil"), forum.health()["skipped_records"]) == (set(), 0)


def test_a_live_mention_notifies_and_an_old_one_does_not(forum):
    forum.add_post(forum.bob, forum.topic, "Long ago, @cy", days_ago(1))
    forum.deliver()
    deliver()
    assert Notification.objects.count() == 0
    forum.add_post(forum.bob, forum.topic, "Just now, @cy")
    forum.deliver()
    deliver()
    assert Notification.objects.get().recipient_id == "forum:3"


def test_every_recorded_webhook_is_taken(empty):
    folder = shared_data("discourse/openapi.json").parent
    for path in sorted([*folder.glob("webhooks-2023/*"), *folder.glob("recorded-2026/[pr]*")]):
        sample = json.loads(path.read_text())
        hook = Hook(sample["headers"]["X-Discourse-Event"], json.dumps(sample["body"]).encode())
        assert empty.post_hook(hook).status_code == 200, path.name
    removed = Post.objects.get()
    assert (removed.id, removed.author_user_id, removed.deleted) == ("forum:37", "forum:4", True)
    assert Thread.objects.get(id="forum:31274").title == "Name Resolution Failure"
