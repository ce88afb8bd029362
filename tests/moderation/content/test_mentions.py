import io
import json
import time
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from ledger import db, reading
from ledger.db import locks
from ledger.integrity.replay import params_for
from ledger.jobs import services as jobs
from ledger.log import relay
from ledger.notifications import services
from ledger.notifications.models import Notification
from ledger.operations.imports import Tally, import_lines
from ledger.recorder import record
from moderation.content.mentions import names, subscribers
from tests.support.background import drift, in_thread, run_jobs, verify, wait_until_blocked
from tests.support.database import count_events, sql
from tests.support.delivery import deliver, skip_the_wait
from tests.support.facts import edit, fact, member, post, thread
from tests.support.searching import delivered, erase_content, erase_member, moderated


def notified():
    return sorted(Notification.objects.exclude(recipient_id=None).values_list("recipient_id", flat=True))


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("@ada, (@bo_2) and @ada.", ["ada", "bo_2"]),
        ("@mary-ann: @j.doe... @Zoë's", ["mary-ann", "j.doe", "Zoë"]),
        ("ada@example.org https://example.org/@ada @@ada @ ada", []),
        ("@" + "a" * 1_000_000, []),
        ("@राम, @น้ำ and @Zoe\u0308", ["राम", "น้ำ", "Zoe\u0308"]),
        ("你好@ada ❤\ufe0f@bo “@cy” राम@example.org रामा@example.org", ["ada", "bo", "cy"]),
        ("@ann@other.example @j.doe@other.example https://example.org/?by=@ada (www.example.org#@ada)@bo", ["bo"]),
        ("`@a` ``x ` @b`` @ada\n\n```py\n@c\n\n@d\n```\n@bo\n\n    @e\n\n> ~~~\n> @f", ["ada", "bo"]),
        ("<pre><code>@a\n\n@b</code></pre> @ada [CODE=py]@c[/code] `<code>` @bo", ["ada", "bo"]),
        ("it`s @ada\n\nand`s @bo\n\n1. one\n\n    @cy\n\n<p>\n    @di</p>", ["ada", "bo", "cy", "di"]),
    ],
    ids=range(10),
)
def test_names_are_told_from_addresses_and_punctuation(text, found):
    assert names.names_in(text) == found


def test_mention_is_of_the_member_who_is_meant():
    everyone = ["o", "o'brien", "d", "ann", "mia", "mia_", "bo", "李", "李明", "ahmet", "ann'marie"]
    record(*[member(name, name) for name in everyone])
    meant = {
        "@o'brien": ["o'brien"],
        "@O\u2019Brien\u2019s": ["o'brien"],
        "@d'souza @bo'ness @ann'Marie-Lou": [],
        "@Ahmet'in @mia\u2019ya @ann'marie": ["ahmet", "mia", "ann'marie"],
        "@ann's post, '@bo' and @o'll": ["ann", "bo", "o"],
        "_@mia_": ["mia"],
        "__@ann__ _thanks @bo_ @mia_": ["ann", "bo", "mia_"],
        "x_@ann @anna": [],
        "@李明你好 @annさん": ["李明", "ann"],
    }
    assert {text: names.members_named(names.names_in(text), registered_by=timezone.now()) for text in meant} == meant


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


@pytest.mark.parametrize(
    "piece", ["`", "`a``", "<code ", "> ", "- a\n", "a\n", "\u0301@", "www.", "@a.", "_", "_@", "@a'", "[a]: b\n"]
)
def test_names_are_found_in_time_in_proportion_to_the_text(piece):
    def seconds(count):
        started = time.process_time()
        assert "ada" in names.names_in("@ada\n\n" + piece * count)
        return time.process_time() - started

    assert seconds(100_000) < 30 * seconds(10_000) + 0.05


def test_whole_name_is_notified_however_its_accents_are_stored():
    delivered(member("u2", "र"), member("u3", "राम"), member("u4", "Zoë"), post(body="@राम @zoe\u0308"))
    assert notified() == ["u3", "u4"]


CONCEALMENTS = [
    (moderated("post.hidden", "p1"), moderated("post.restored", "p1")),
    (moderated("thread.hidden", "t1"), moderated("thread.restored", "t1")),
    (fact("post.deleted", "p1"), fact("post.undeleted", "p1")),
    (fact("thread.deleted", "t1"), fact("thread.undeleted", "t1")),
]


@pytest.mark.parametrize(("conceal", "reveal"), CONCEALMENTS)
def test_mention_is_withheld_while_its_post_cannot_be_seen_and_comes_back_as_it_was(api, conceal, reveal):
    platform = api("platform")

    def shown(member_id):
        listed = platform.get("notifications/", user_id=member_id).json()["results"]
        return {each["target_id"]: each["status"] for each in listed}

    delivered(member("u2", "bo"), member("u3", "cy"), thread(), post(body="@bo @cy"), post("p2", "@bo", thread_id="t2"))
    path = f"notifications/{Notification.objects.get(recipient_id='u3').id}/"
    platform.post(f"{path}read/")
    delivered(conceal)
    assert (shown("u2"), shown("u3"), services.unread("u2")) == ({"p2": "unread"}, {}, 1)
    assert platform.get(path).status_code == platform.post(f"{path}read/").status_code == 404
    delivered(reveal)
    assert (shown("u2"), shown("u3")) == ({"p1": "unread", "p2": "unread"}, {"p1": "read"})
    assert drift() == []


def test_hidden_posts_mention_stays_withheld_when_its_thread_is_restored_and_can_be_erased():
    delivered(member("u2", "bo"), thread(), post(body="@bo"))
    delivered(moderated("post.hidden", "p1"), moderated("thread.hidden", "t1"))
    delivered(moderated("thread.restored", "t1"))
    assert services.unread("u2") == 0
    erase_content("p1")
    assert notified() == []


def test_hiding_a_thread_withholds_its_mentions_while_their_table_is_empty():
    delivered(member("u2", "bo"), thread(), post(body="@bo"))
    sql("TRUNCATE notifications_notification")
    delivered(moderated("thread.hidden", "t1"))
    jobs.run_here("replay", **params_for())
    assert Notification.objects.get().status == "withheld"


@pytest.mark.parametrize(("conceal", "reveal"), CONCEALMENTS[::2])
def test_post_that_was_hidden_before_its_delivery_notifies_nobody_until_it_comes_back(conceal, reveal):
    record(member("u2", "bo"), post(body="@bo"))
    delivered(conceal)
    assert count_events("ledger.member_notified") == 0
    delivered(reveal)
    assert (notified(), services.unread("u2")) == (["u2"], 1)


def test_mention_does_not_deadlock_with_a_sanction_that_takes_its_member_and_then_its_author():
    first, second = sorted(["u1", "u2"], key=lambda each: int(locks.slots([locks.member(each)])[1:-1]))
    record(member(first, "bo"), post(body="@bo", author=second))
    relay.seal()
    created = list(reading.history("post", "p1"))
    with transaction.atomic():
        locks.exclusive([locks.member(first)])
        mentioning = in_thread(transaction.atomic(lambda: subscribers.notify_mentioned(created)))
        wait_until_blocked()
        locks.exclusive([locks.member(second)])
    mentioning.result()
    assert notified() == [first]
