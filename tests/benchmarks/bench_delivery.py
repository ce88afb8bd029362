"""Webhook latency and drain rate, and what an idle `up` costs. The receiver is a process of its own."""

import io
import json
import statistics
import sys
import tempfile
import time
from contextlib import closing, contextmanager, redirect_stdout
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import psutil
from django.test import override_settings

from ledger.delivery import services, standing
from ledger.log import relay
from ledger.recorder import record
from ledger.runtime import conf
from tests.benchmarks.measure import benchmark, compare, rates, report
from tests.support.accounts import as_operator
from tests.support.background import wait_for
from tests.support.facts import order, post
from tests.support.processes import Processes, free_port
from tests.support.receiver import LOOPBACK

PER_SECOND, SECONDS = 100, 10
BACKLOG = 10_000
IDLE_SECONDS = 20
TEXT = "x" * 280


@contextmanager
def running():
    """`up`, and a port where the receiver listens."""
    with (
        tempfile.TemporaryDirectory() as folder,
        # The processes' logs, which are printed as they stop.
        redirect_stdout(io.StringIO()),
        Processes(Path(folder)) as processes,
        override_settings(MODLEDGER_WEBHOOK_NETWORKS=[LOOPBACK]),
    ):
        port = free_port()
        processes.start(str(port), command=[sys.executable, str(Path(__file__).with_name("receiver.py"))])
        up = processes.serve("up", MODLEDGER_WEBHOOK_NETWORKS=LOOPBACK)
        yield up, port


def ask(port, path):
    with closing(HTTPConnection("127.0.0.1", port)) as client:
        client.request("GET", path)
        return client.getresponse().read()


@benchmark
def webhook_latency():
    with running() as (_, port):
        as_operator()(services.create_subscription)(url=f"http://127.0.0.1:{port}/", event_types=["post.*"])
        record(post("warm-up"))
        ask(port, "/wait/1")
        committed, started = {}, time.monotonic()
        for number in range(PER_SECOND * SECONDS):
            time.sleep(max(0, started + number / PER_SECOND - time.monotonic()))
            (receipt,) = record(post(f"p{number}", TEXT, thread_id=f"t{number % 100}"))
            committed[receipt.event_id] = time.monotonic()
        pace = len(committed) / (time.monotonic() - started)
        arrived = json.loads(ask(port, f"/wait/{len(committed)}/arrivals"))
    waits = [1000 * (arrived[event_id] - moment) for event_id, moment in committed.items()]
    median, p99 = statistics.median(waits), statistics.quantiles(waits, n=100)[98]
    figure = f"median {median:.0f} ms, p99 {p99:.0f} ms"
    met = median < 250 and pace > 0.95 * PER_SECOND
    report(f"Commit to webhook at {pace:.0f} posts a second", figure, target="median 250 ms at 100 a second", met=met)


@benchmark
def webhook_drain():
    backlogs = {
        "order.*": lambda number: order(f"o{number % 100}", {"text": TEXT}),
        "post.*": lambda number: post(f"p{number}", TEXT),
    }
    samples = {}
    with running() as (_, port):
        for pattern, make in backlogs.items():
            for start in range(0, BACKLOG, 1000):
                record(*map(make, range(start, start + 1000)))
            relay.seal()
            wait_for(lambda: not any(each.lag for each in standing.standings()), 300)
            rivals = {"ModLedger": partial(drain, port, pattern), "a bare loop": partial(bare_loop, port)}
            samples[pattern] = rates(rivals)
    for pattern, found in samples.items():
        compare(f"Drain {BACKLOG:,} {pattern} events to one webhook", found, peer="a bare loop", reach=0.5)


def drain(port, pattern):
    """Timed from the subscription, so the worker's start counts."""
    webhook = as_operator()(services.create_subscription)(
        url=f"http://127.0.0.1:{port}/", event_types=[pattern], position=0
    )
    ask(port, f"/wait/{BACKLOG}")
    services.delete_subscription(subscriber_id=webhook.id)
    return BACKLOG


def bare_loop(port):
    """The last message that ModLedger sent, again and again on one kept connection."""
    headers, body = json.loads(ask(port, "/last"))
    body = body.encode()
    with closing(HTTPConnection("127.0.0.1", port)) as client:
        yield
        for _ in range(BACKLOG):
            client.request("POST", "/", body, headers)
            client.getresponse().read()
    ask(port, f"/wait/{BACKLOG}")
    yield BACKLOG


@benchmark
def idle_cpu():
    with running() as (up, _):
        # Until every child has started.
        time.sleep(10)
        postgres = int((conf.home() / "postgres" / "data" / "postmaster.pid").read_text().partition("\n")[0])
        before = [cpu_seconds(pid) for pid in (up.pid, postgres)]
        time.sleep(IDLE_SECONDS)
        after = [cpu_seconds(pid) for pid in (up.pid, postgres)]
    ours, database = (100 * (end - start) / IDLE_SECONDS for start, end in zip(before, after, strict=True))
    figure = f"{ours + database:.1f}% of a core (its processes {ours:.1f}%, PostgreSQL {database:.1f}%)"
    report("An idle `up`", figure, target="3%", met=ours + database < 3)


def cpu_seconds(pid):
    """Of a process and all below it, those that have ended included."""
    parent = psutil.Process(pid)
    return sum(sum(process.cpu_times()[:4]) for process in [parent, *parent.children(recursive=True)])
