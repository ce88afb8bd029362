"""A backlog to Debian's nats-server, by a real worker, beside a loop that does nothing but publish."""

import asyncio
import io
import itertools
import tempfile
import time
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from django.core.management import call_command
from django.test import override_settings

from ledger.delivery import cursor, services
from ledger.delivery.models import Subscriber
from ledger.log import relay, tree
from ledger.recorder import record
from tests.benchmarks import real_history
from tests.benchmarks.measure import benchmark, compare, rates
from tests.support.accounts import as_operator
from tests.support.database import start_afresh
from tests.support.facts import post
from tests.support.jetstream import JetStream
from tests.support.processes import Processes
from tests.support.receiver import LOOPBACK
from tests.support.services import Services
from tests.support.streams import subscribe

BACKLOG = 20_000
PEER = "a bare pipelined loop"


@benchmark
def stream_drain():
    for work, fill in (("new posts with real texts", real_posts), ("events of real history", imported_history)):
        start_afresh(compact=True)
        first = tree.size()
        fill()
        relay.seal()
        end = tree.size()
        # Search and the other handlers would only compete for the processor.
        cursor.enrol_handlers(end)
        Subscriber.objects.update(paused=True)
        with (
            tempfile.TemporaryDirectory() as folder,
            redirect_stdout(io.StringIO()),
            Services() as servers,
            Processes(Path(folder)) as processes,
            override_settings(MODLEDGER_WEBHOOK_NETWORKS=[LOOPBACK]),
        ):
            processes.start("worker", MODLEDGER_WEBHOOK_NETWORKS=LOOPBACK)
            jetstream, bodies = JetStream(servers.nats()), []
            rivals = {"ModLedger": partial(drain, jetstream, first, end), PEER: partial(bare_loop, jetstream, bodies)}
            samples = rates(rivals)
        compare(f"Drain {len(bodies):,} {work} to NATS, decrypted", samples, peer=PEER, reach=0.5)


def real_posts():
    facts = real_history.facts()
    texts = itertools.cycle(fact["payload"]["body"] for fact in facts if fact["event_type"] == "post.created")
    for start in range(0, BACKLOG, 1000):
        record(*(post(f"p{number}", next(texts), f"u{number % 500}") for number in range(start, start + 1000)))


def imported_history():
    """An edit often follows its post closely, and must wait for that one's acknowledgement."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(real_history.lines(copies=3).getvalue())
        file.flush()
        call_command("import_events", file.name, stdout=io.StringIO())


def drain(jetstream, first, end):
    """Timed from the subscription until its cursor is at the end, so the worker's start and connection count."""
    jetstream.call(lambda js: js.purge_stream("events"))
    yield
    with as_operator():
        stream = subscribe(jetstream.url, ["user.*", "thread.*", "post.*"], position=first, personal=True)
    mine = Subscriber.objects.filter(id=stream.id)
    while not mine.filter(position__gte=end - 1).exists():
        assert not stream.deliveries.exists(), "a delivery failed"
        time.sleep(0.02)
    yield jetstream.count()


def bare_loop(jetstream, bodies):
    """The same messages, ready in memory, through nats-py's `publish_async`, which awaits 4,000 acks at a time."""

    async def publish(js):
        run, kind = time.time_ns(), {"Content-Type": "application/cloudevents+json"}
        acks = [
            await js.publish_async("modledger.domain_events", body, headers=kind | {"Nats-Msg-Id": f"{run}/{number}"})
            for number, body in enumerate(bodies)
        ]
        return len(await asyncio.gather(*acks))

    bodies[:] = bodies or jetstream.bodies()
    with as_operator():
        services.delete_subscription(subscriber_id=Subscriber.objects.exclude(destination="").get().id)
    jetstream.call(lambda js: js.purge_stream("events"))
    yield
    yield jetstream.call(publish)
