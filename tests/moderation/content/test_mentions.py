import io
import json
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from ledger import db, reading
from ledger.integrity.replay import params_for
from ledger.jobs import services as jobs
from ledger.notifications.models import Notification
from ledger.operations.imports import Tally, import_lines
from ledger.recorder import record
from moderation.content.mentions import names, subscribers
from tests.support.background import drift, run_jobs, verify
from tests.support.database import count_events, sql
from tests.support.delivery import deliver, skip_the_wait
from tests.support.facts import edit, member, post
from tests.support.searching import delivered, erase_content, erase_member


def notified():
    return sorted(Notification.objects.exclude(recipient_id=None).values_list("recipient_id", flat=True))


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("@ada, (@bo_2) and @ada.", ["ada", "bo_2"]),
        ("@mary-ann: @j.doe... @Zoë's", ["mary-ann", "j.doe", "Zoë"]),
        ("ada@example.org https://example.org/@ada @@ada @ ada", []),
        ("@" + "a" * 1_000_000, []),
    ],
    ids=range(4),
)
def test_names_are_told_from_addresses_and_punctuation(text, found):
    assert names.names_in(text) == found


def test_new_post_notifies_each_member_named_once_but_not_its_author(api):
    record(member("u1", "ada"), member("u2", "Zoë"), member("u3", "bo"), member("u4", "Bo"), member("u5", "cy"))
    delivered(post(body="@ada @ZOË @zoë @Bo @nobody"), edit(body="@cy"))
    assert notified() == ["u2", "u4"]
    (mention,) = api("platform").get("notifications/", user_id="u2").json()["results"]
    wanted = {"kind": "mention", "target_id": "p1", "parent_id": "t1", "actor_id": "u1", "status": "unread"}
    assert mention.items() >= wanted.items()


@pytest.mark.parametrize(("mentions", "limited"), [(10, 0), (13, 1)])
def test_mentions_past_ten_are_dropped_and_that_is_recorded(mentions, limited):
    members = [f"m{n:02}" for n in range(mentions)]
    record(*[member(name, name) for name in members])
    delivered(post(body="@unknown " + " ".join(f"@{name}" for name in members)))
    assert notified() == members[:10]
    assert [event.data.dropped for event in reading.history("mention.fanout", "p1")] == [3] * limited


def test_imports_replay_and_repeated_delivery_notify_nobody():
    members = [f"m{n:02}" for n in range(11)]
    record(*[member(name, name) for name in members])
    line = {"event_type": "post.created", "aggregate_type": "post", "aggregate_id": "old"}
    import_lines(io.BytesIO(json.dumps(line | {"payload": {"thread_id": "t1", "body": "@m10"}}).encode()), Tally())
    delivered(post(body="@late " + " ".join(f"@{name}" for name in members)))
    delivered(member("late", "late"))
    recorded = count_events()
    with transaction.atomic():
        subscribers.notify_mentioned(list(reading.history("post", "p1")))
    sql("TRUNCATE notifications_notification, content_post")
    jobs.run_here("replay", **params_for())
    delivered()
    assert (notified(), count_events()) == (members[:10], recorded)


@pytest.mark.parametrize("erase", [lambda: erase_member("u2"), lambda: erase_member("u1"), lambda: erase_content("p1")])
def test_mention_goes_when_its_member_or_its_post_is_erased(api, erase):
    delivered(member("u2", "bo"), post(body="@bo"))
    assert notified() == ["u2"]
    erase()
    delivered()
    assert api("platform").get("notifications/", user_id="u2").json()["results"] == []
    assert sql("SELECT recipient_id, target_id, actor_id FROM notifications_notification") == [(None, None, None)]
    assert drift() == []


def test_mention_waits_while_the_members_table_is_empty():
    record(member("u2", "bo"))
    sql("TRUNCATE identity_member")
    record(post(body="@bo"))
    deliver(failing=True)
    jobs.run_here("replay", **params_for())
    skip_the_wait()
    deliver()
    assert notified() == ["u2"]


def test_replay_brings_back_no_mention_of_a_post_that_was_erased_while_their_table_was_empty():
    delivered(member("u2", "bo"), member("u3", "cy"), post(body="@bo @cy"), post("p2", "@cy"))
    sql("TRUNCATE notifications_notification")
    erase_content("p1")
    jobs.run_here("replay", **params_for())
    assert notified() == ["u3"]


def test_member_is_mentioned_though_the_platforms_clock_is_ahead():
    ahead = timezone.now() + timedelta(minutes=1)
    delivered(*[replace(each, occurred_at=ahead) for each in (member("u2", "bo"), post(body="@bo"))])
    assert notified() == ["u2"]


def test_mention_is_from_the_author_when_the_platform_names_no_actor():
    delivered(member("u2", "bo"), replace(post(body="@bo"), actor_id=None))
    assert Notification.objects.get().actor_id == "u1"


def test_post_erased_after_it_was_read_for_delivery_notifies_nobody():
    record(member("u2", "bo"), post(body="@bo"))
    read_earlier = list(reading.history("post", "p1"))
    erase_content("p1")
    with transaction.atomic():
        subscribers.notify_mentioned(read_earlier)
    assert notified() == []


def test_approved_deletion_of_a_member_takes_their_notifications_and_their_words(api):
    platform = api("platform")
    delivered(member("u2", "bo"), post(body="@bo"), post("p2", "diary", author="u2"))
    asked = platform.post("privacy/deletions/", {"resource_type": "user", "resource_id": "u2"}).json()
    api("privacy_officer").post(f"privacy/deletions/{asked['id']}/approve/")
    delivered()
    run_jobs()
    assert platform.get(f"privacy/deletions/{asked['id']}/").json()["status"] == "completed"
    assert notified() == []
    assert sql("SELECT tsvector_to_array(words) FROM search_document") == [(["bo"],)]
    assert verify()["ok"]


def test_name_is_looked_up_in_an_index():
    record(*[member(f"m{n}") for n in range(1000)])
    sql("ANALYZE identity_member")
    plan = db.rows(f"EXPLAIN {names.SQL['members']}", [["ada", "bo"], timezone.now()])
    assert "identity_member_name" in str(plan)
