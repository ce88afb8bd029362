"""What 100 live automations cost a writer, how soon they decide, and how fast a rehearsal reads.

`AUTOMATION_EVENTS` sets the length of the rehearsed history.
"""

import os
import statistics
import time
from collections import defaultdict
from itertools import count
from random import Random
from string import ascii_lowercase

import psutil
from django.db import connection

from ledger.delivery.models import Subscriber
from ledger.formats import limits
from ledger.integrity import replay
from ledger.jobs import services as jobs
from ledger.log import relay
from ledger.models import LogEntry
from ledger.recorder import record
from moderation.automation import live, services
from moderation.automation.models import Entry
from moderation.models import Action
from tests.benchmarks.bench_delivery import running
from tests.benchmarks.measure import benchmark, compare, rates, report
from tests.benchmarks.shapes import TEXT
from tests.support.background import wait_for
from tests.support.facts import member, post

EVENTS = int(os.environ.get("AUTOMATION_EVENTS", 1_000_000))
POSTS, MEMBERS, SPAM_EVERY = 3000, 5000, 100
COUNTS = ("member_posts", "posts_last_hour", "same_text_last_hour", "strikes", "member_age_hours")


def words(how_many, rng):
    return ["".join(rng.choices(ascii_lowercase, k=8)) for _ in range(how_many)]


def conditions():
    """The first matches one post in a hundred. Five need a count for every post."""
    rng = Random(0)
    yield {"words": ["casino", *words(9999, rng)]}
    yield from ({"matches": rf"(?i)\b{word}\s+\w+\d{{2,}}|{word[::-1]}"} for word in words(20, rng))
    yield from ({name: {"min": 1000}} for name in COUNTS)
    for number, word in enumerate(words(74, rng)):
        text = [{"words": words(50, rng)}, {"domains": [f"{word}.example"]}, {"links": {"min": 2}}][number % 3]
        yield {"all": [text, {COUNTS[number % len(COUNTS)]: {"max": 24}}]}


def draft(when):
    return services.create(
        name="Generated", on=["post.created"], when=when, then=[{"do": "hide"}], daily_cap=100_000
    ).id


def generated(number):
    body = f"{TEXT} {number}{'' if number % SPAM_EVERY else ' casino'}"
    return post(f"p{number}", body, f"u{number % MEMBERS}", f"t{number // 20}")


def cpu_seconds(up):
    def of(processes):
        return sum(sum(each.cpu_times()[:4]) for each in processes)

    backend = psutil.Process(connection.connection.info.backend_pid)
    return {
        "the writer and its backend": time.process_time() + of([backend]),
        "the processes of `up`": of(psutil.Process(up.pid).children()),
        "the rest of PostgreSQL": of({backend.parent(), *backend.parent().children()} - {backend}),
    }


@benchmark
def live_automations():
    numbers, written, lags, subscriber = count(), {}, [], Subscriber.objects.filter(id="automations")

    spent = defaultdict(list)

    def write(rival):
        before = cpu_seconds(up)
        for _ in range(POSTS):
            (receipt,) = record(generated(number := next(numbers)))
            written[f"p{number}"] = receipt
        for who, seconds in cpu_seconds(up).items():
            spent[who, rival].append(1000 * (seconds - before[who]) / POSTS)

    def without():
        subscriber.update(paused=True)
        yield
        write("without")
        yield POSTS

    def with_automations():
        # They skip what was written while they were paused, and so are not behind at the start.
        relay.seal()
        end = LogEntry.objects.count()
        jobs.run_here(live.CATCH_UP, first=end)
        subscriber.update(paused=False, position=end)
        yield
        write("with")
        yield POSTS

    def caught_up():
        ended, last = time.perf_counter(), f"p{len(written) - 1}"
        entry = LogEntry.objects.filter(event_id=written[last].event_id).values("position")
        wait_for(Entry.objects.filter(position__in=entry).exists, 120)
        lags.append(time.perf_counter() - ended)
        return 1

    for when in conditions():
        services.activate(automation_id=draft(when))
    with running() as (up, _):
        wait_for(subscriber.exists)
        samples = rates({"without": without, "with 100 automations": with_automations, "waiting": caught_up})
    del samples["waiting"]
    compare("Single posts", samples, ours="with 100 automations", peer="without", reach=0.9)
    for who in dict.fromkeys(who for who, _ in spent):
        alone, beside = (statistics.median(spent[who, rival]) for rival in ("without", "with"))
        report(f"CPU for each post, in {who}", f"{alone:.2f} ms without; {beside:.2f} ms with")
    lag = statistics.median(lags)
    report(f"Judging, after a writer's {POSTS:,} posts", f"{lag:.2f} s behind", target="1 s", met=lag < 1)
    waits = [(one.created_at - written[one.target_id].created_at).total_seconds() for one in Action.objects.all()]
    median = statistics.median(waits)
    report("From a post to its decision", f"median {median:.2f} s of {len(waits)}", target="1 s", met=median < 1)


@benchmark
def rehearsal():
    for numbers in limits.in_pages(range(EVENTS), most=limits.BATCH_EVENTS):
        record(*(member(f"u{n}") if n < min(MEMBERS, EVENTS // 10) else generated(n) for n in numbers))
        relay.seal()
    started = time.perf_counter()
    jobs.run_here("replay", **replay.params_for(check=False))
    replayed = time.perf_counter() - started
    listed, counted = draft(next(conditions())), draft({"posts_last_hour": {"min": 1000}})
    for what, automation_id, is_held in (
        ("10,000 words", listed, True),
        ("a count for every post, the first time, which fills the table of counts", counted, False),
        ("a count for every post", counted, True),
    ):
        seconds, memory = _rehearse(automation_id)
        figure = f"{EVENTS / seconds:,.0f} events a second: {replayed / seconds:.2f}x a replay"
        report(f"Rehearsing {what}", figure, target="1x" if is_held else None, met=not is_held or seconds <= replayed)
        early, peak = max(memory[: len(memory) // 4 + 1]), max(memory)
        figure = f"{early:.0f} MiB in its first quarter; {peak:.0f} MiB in all"
        report("Its memory", figure, target="flat", met=peak < 1.25 * early)


def _rehearse(automation_id):
    """Seconds, and the MiB in use after each step."""
    relay.seal()
    memory, started = [], time.perf_counter()
    job = services.rehearse(automation_id=automation_id)
    jobs.finish(job, progress=lambda job: memory.append(psutil.Process().memory_info().rss / 2**20))
    assert job.status == "completed", job.error
    return time.perf_counter() - started, memory
