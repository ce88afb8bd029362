import json
import random
from collections import Counter
from threading import Event

from django.utils import timezone

from ledger.identity.models import Member
from ledger.jobs.models import Job
from ledger.notifications.models import Notification
from moderation.content.models import Post, Thread
from moderation.models import Report
from tests.support import connecting
from tests.support.background import in_thread, run_jobs, wait_for
from tests.support.database import count_events, sql
from tests.support.delivery import deliver
from tests.support.discourse import FORBIDDEN
from tests.support.discourse_forum import days_ago
from tests.support.facts import shared_data
from tests.support.moderating import made
from tests.support.receiver import LOOPBACK


def start(forum):
    return made(forum.owner.post("connections/forum/backfill/"), 202)


def generated_history(forum, posts, dice):
    users = [forum.add_user(f"rider{number}", days_ago(30)) for number in range(posts // 2)]
    topics = [forum.add_topic(dice.choice(users), f"Topic {number}", days_ago(20)) for number in range(posts // 2)]
    for topic in topics:
        forum.add_post(forum.users[topic["user_id"]], topic, "First, @rider1", days_ago(20))
    while len(forum.posts) < posts:
        forum.add_post(dice.choice(users), dice.choice(topics), "A reply", days_ago(10))
    forum.lose_hooks()


def live(forum, changes, dice):
    for number in range(changes):
        user, topic, post = (dice.choice(list(each.values())) for each in (forum.users, forum.topics, forum.posts))
        match dice.randrange(7):
            case 0:
                forum.add_post(user, forum.add_topic(user, f"Live {number}"), "Live")
            case 1:
                forum.add_post(forum.add_user(f"new{number}"), topic, "Live")
            case 2:
                forum.rename(topic, f"Renamed {number}")
            case 3 | 4:
                forum.edit(forum.posts[dice.choice(forum.post_ids[-5:])], f"Edit {number % 3}")
            case _ if post["post_number"] > 1:
                forum.recover(post) if post["deleted_at"] else forum.destroy(post)


def unreliably(hooks, dice):
    """A third dropped, and the rest doubled and shuffled."""
    kept = dice.sample(hooks, len(hooks) * 2 // 3) * 2
    dice.shuffle(kept)
    return kept


def assert_same(forum):
    def ours(number):
        return number and f"forum:{number}"

    posts = {
        one[0]: one[1:] for one in Post.objects.values_list("id", "thread_id", "author_user_id", "body", "deleted")
    }
    assert posts == {
        ours(one["id"]): (ours(one["topic_id"]), ours(one["user_id"]), one["raw"], bool(one["deleted_at"]))
        for one in forum.posts.values()
        # One that came and went with no word of either cannot be known of.
        if not one["deleted_at"] or ours(one["id"]) in posts
    }
    assert dict(Thread.objects.values_list("id", "title")) == {
        ours(one["id"]): one["title"] for one in forum.topics.values()
    }
    assert dict(Member.objects.values_list("id", "username")) == {
        ours(one["id"]): one["username"] for one in forum.users.values()
    }


def test_a_backfill_pages_through_all_waits_as_told_notifies_nobody_and_repeats_nothing(empty):
    generated_history(empty, 220, random.Random(1))
    empty.add_post(empty.users[2], empty.topics[1], "Since the connection, @rider0")
    for number in range(1, 13):
        empty.flag(empty.posts[number], empty.users[1])
    empty.allowance = 8
    job = start(empty)
    assert start(empty)["id"] == job["id"]
    run_jobs()
    waiting = Job.objects.get(id=job["id"])
    assert (waiting.is_open, len(empty.requests), 0 < waiting.done < waiting.total) == (True, 9, True)
    assert (waiting.due_at - waiting.created_at).total_seconds() >= empty.retry_after
    empty.allowance = None
    connecting.enforce()
    connecting.fetch_wanted("forum")
    deliver()
    assert_same(empty)
    assert (empty.health()["backfill"]["status"], empty.health()["failed_requests"]) == ("completed", 0)
    assert (Report.objects.count(), Notification.objects.count()) == (12, 0)
    assert sql("SELECT DISTINCT recorded_by FROM ledger_events WHERE aggregate_type = 'post'") == [("system:import",)]
    start(empty)
    before = count_events()
    run_jobs()
    assert count_events() == before


def test_after_a_refusal_a_new_backfill_goes_on_from_there(empty):
    generated_history(empty, 10, random.Random(1))
    empty.faults = [("GET", "/posts", FORBIDDEN)]
    start(empty)
    run_jobs()
    assert "answered 403" in empty.health()["backfill"]["error"]
    empty.requests.clear()
    start(empty)
    run_jobs()
    assert ({request.path for request in empty.requests}, Post.objects.count()) == ({"/posts.json"}, 10)


def test_beside_a_backfill_with_webhooks_lost_doubled_and_shuffled_the_state_ends_right(empty):
    dice = random.Random(2)
    generated_history(empty, 120, dice)
    start(empty)
    live(empty, 35, dice)
    backfill = in_thread(run_jobs)
    empty.deliver(unreliably(empty.lose_hooks(), dice))
    backfill.result()
    connecting.enforce()
    live(empty, 35, dice)
    empty.deliver(unreliably(empty.lose_hooks(), dice))
    connecting.poll("forum")
    assert_same(empty)


def replay(forum, lines, things, *, is_past):
    """Do on the forum what these events of a real community say."""
    for event in map(json.loads, lines):
        payload, at = event["payload"], event["occurred_at"] if is_past else None
        name, author = (
            (event["aggregate_type"], event["aggregate_id"]),
            things.get(("user", payload.get("author_user_id"))),
        )
        match event["event_type"]:
            case "user.registered":
                things[name] = forum.add_user(payload["username"], at)
            case "thread.created":
                things[name] = forum.add_topic(author, payload["title"], at)
            case "post.created":
                things[name] = forum.add_post(author, things["thread", payload["thread_id"]], payload["body"], at)
            case "thread.updated":
                forum.rename(things[name], payload["title"])
            case "post.updated":
                forum.edit(things[name], payload["body"], at)
            case "post.deleted":
                forum.destroy(things[name])
            case "post.undeleted":
                forum.recover(things[name])


def kill_the_worker_midway(forum, processes, page):
    """It dies while it waits for this page of posts. Another takes the job over."""
    reached, killed = Event(), Event()

    def hold(request):
        if sum(one.path == "/posts.json" for one in forum.requests) == page and not reached.is_set():
            reached.set()
            killed.wait(60)

    forum.on_request = hold
    job = Job.objects.filter(id=start(forum)["id"])
    worker = processes.start("worker", MODLEDGER_WEBHOOK_NETWORKS=LOOPBACK)
    wait_for(reached.is_set, 120)
    worker.kill()
    worker.wait()
    killed.set()
    assert (job.get().status, Post.objects.count()) == ("running", 50 * (page - 1))
    job.update(due_at=timezone.now())
    run_jobs()
    assert job.get().status == "completed"
    pages = Counter(str(one.query) for one in forum.requests if one.path == "/posts.json")
    assert pages.total() == len(pages) + 1


def test_a_backfill_outlives_its_worker(empty, processes):
    generated_history(empty, 160, random.Random(3))
    kill_the_worker_midway(empty, processes, page=3)
    assert_same(empty)


def test_a_real_community_is_backfilled_through_a_kill_and_followed_through_bad_webhooks(empty, processes):
    lines, things = shared_data("bicycles-meta/events.jsonl").read_text().splitlines(), {}
    expected = json.loads(shared_data("bicycles-meta/expected.json").read_text())
    replay(empty, lines[:-300], things, is_past=True)
    empty.lose_hooks()
    kill_the_worker_midway(empty, processes, page=30)
    assert_same(empty)

    replay(empty, lines[-300:], things, is_past=False)
    empty.deliver(unreliably(empty.lose_hooks(), random.Random(4)))
    # Enough for the sweep to go through the forum once.
    for _ in range(7):
        connecting.poll("forum")
    assert_same(empty)
    posts, titles = (
        Counter(Post.objects.values_list("thread_id", flat=True)),
        dict(Thread.objects.values_list("id", "title")),
    )
    for thread_id, thread in expected["threads"].items():
        ours = f"forum:{things['thread', thread_id]['id']}"
        assert (titles[ours].split(), posts[ours]) == (thread["title"].split(), thread["posts"])
    assert (Member.objects.count(), posts.total()) == (expected["users"], expected["posts"])
