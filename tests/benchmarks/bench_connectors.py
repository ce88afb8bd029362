"""A webhook beside `POST events/` for the same post, and a backfill's rate and memory."""

import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from ledger.formats import canonical
from ledger.identity.services import create_token
from moderation.connectors import services
from moderation.content.models import Post
from tests.benchmarks.bench_http import CLIENTS, REQUESTS, request, send_all
from tests.benchmarks.measure import benchmark, compare, rates, report
from tests.support.accounts import as_operator
from tests.support.discourse import KEY, Discourse
from tests.support.discourse_forum import Forum, days_ago
from tests.support.processes import ROOT, Processes
from tests.support.receiver import LOOPBACK

TEXT = "x" * 280
POSTS = 100_000
# Discourse allows 60 requests a minute, and gives 50 posts for each.
PLATFORM_POSTS_A_SECOND = 50


@benchmark
def connector_webhooks():
    with as_operator():
        _, token = create_token(name="benchmark", role="platform")
        secret = services.add(name="forum", platform="discourse", url="http://127.0.0.1", api_key=KEY).webhook_secret
    forum = Forum()
    users = [forum.add_user(f"rider{number}") for number in range(100)]
    topics = [forum.add_topic(user, "A title") for user in users]

    def as_webhook(post):
        return request("/hooks/forum/", forum.hooks[-1].headers(secret), forum.hooks[-1].body)

    def as_event(post):
        payload = {"thread_id": post["topic_id"], "author_user_id": post["user_id"], "body": TEXT}
        event = {"event_type": "post.created", "aggregate_type": "post", "aggregate_id": post["id"]}
        event |= {"actor_id": post["user_id"], "occurred_at": post["created_at"]}
        body = canonical.encode(event | {"payload": payload | {"url": f"http://127.0.0.1/p/{post['id']}"}})
        return request("/api/v1/events/", {"Authorization": f"Bearer {token}"}, body)

    def load(encode, status):
        def run():
            posts = (forum.add_post(users[n % 100], topics[n % 100], TEXT) for n in range(CLIENTS * REQUESTS))
            requests = list(map(encode, posts))
            yield
            yield send_all(port, requests, status)

        return run

    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder), echo=False) as processes:
        port = urlsplit(processes.serve(PYTHONPATH=str(ROOT)).url).port
        processes.start("relay", PYTHONPATH=str(ROOT))
        samples = rates({"webhook": load(as_webhook, 200), "POST events/": load(as_event, 201)})
    assert Post.objects.count() == len(forum.posts)
    compare(f"A Discourse post, {CLIENTS} clients", samples, ours="webhook", peer="POST events/", reach=0.7)


@benchmark
def connector_backfill():
    with (
        Discourse() as forum,
        tempfile.TemporaryDirectory() as folder,
        Processes(Path(folder), echo=False) as processes,
    ):
        users = [forum.add_user(f"rider{number}", days_ago(9)) for number in range(1000)]
        topics = [forum.add_topic(user, "A title", days_ago(9)) for user in users]
        for number in range(POSTS):
            forum.add_post(users[number % 997], topics[number % 1000], TEXT, days_ago(1))
            forum.hooks.clear()
        with as_operator():
            services.add(name="forum", platform="discourse", url=forum.url, api_key=KEY)
            job = services.start_backfill(name="forum")
        worker = psutil.Process(
            processes.start("worker", PYTHONPATH=str(ROOT), MODLEDGER_WEBHOOK_NETWORKS=LOOPBACK).pid
        )
        started, memory = time.perf_counter(), {}
        while job.is_open:
            time.sleep(0.5)
            job.refresh_from_db()
            memory[job.done] = worker.memory_info().rss / 2**20
        rate = POSTS / (time.perf_counter() - started)
    assert Post.objects.count() == POSTS
    ratio = rate / PLATFORM_POSTS_A_SECOND
    report(
        f"Backfill of {POSTS:,} posts, with no rate limit",
        f"{rate:,.0f} posts/s: {ratio:.0f}x what Discourse allows",
        target="above 1x",
        met=ratio > 1,
    )
    early, peak = next(size for done, size in memory.items() if done > POSTS / 10), max(memory.values())
    figure = f"{early:.0f} MiB after a tenth, {peak:.0f} MiB at most"
    report("The worker's memory meanwhile", figure, target="flat, within 10%", met=peak < early * 1.1)
