"""With a real relay and real Celery workers."""

from threading import Event

from ledger.delivery import dispatcher, services, standing
from ledger.delivery.models import Subscriber
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.recorder import record
from tests.support.background import wait_for
from tests.support.database import sql
from tests.support.facts import order
from tests.support.receiver import LOOPBACK, Receiver

SHORT_LEASES = {"MODLEDGER_LEASE_SECONDS": "3", "MODLEDGER_WEBHOOK_TIMEOUT_SECONDS": "3"}


def test_flaky_receiver_gets_every_event_in_order_though_worker_and_relay_are_killed(processes, receiver):
    webhook = services.create_subscription(url=receiver.url, event_types=["order.*"])
    aggregates, versions = 40, 6
    refused, in_flight, killed = {}, Event(), Event()

    def answer(data):
        if len(receiver.requests) == 50:
            in_flight.set()
            killed.wait(40)
        # A third of all requests, but at most two for one event, which keeps the run short.
        if 3 * sum(refused.values()) < len(receiver.requests) and refused.setdefault(data["event_id"], 0) < 2:
            refused[data["event_id"]] += 1
            return 500
        return 204

    def start():
        return [processes.start(n, MODLEDGER_WEBHOOK_NETWORKS=LOOPBACK, **SHORT_LEASES) for n in ("relay", "worker")]

    def record_versions(count):
        for _ in range(count):
            for number in range(aggregates):
                record(order(f"o{number}"))

    receiver.answer = answer
    first = start()
    record_versions(versions // 2)
    assert in_flight.wait(60)
    record_versions(1)
    for process in first:
        process.kill()
        process.wait()
    killed.set()
    record_versions(versions // 2 - 1)
    start()
    processes.start("worker", MODLEDGER_WEBHOOK_NETWORKS=LOOPBACK, **SHORT_LEASES)

    wait_for(lambda: len(set(receiver.places)) == aggregates * versions, 120)
    for number in range(aggregates):
        arrived = [version for name, version in receiver.places if name == f"o{number}"]
        assert arrived == sorted(arrived)
    assert sum(refused.values()) / len(receiver.verified(webhook.secret)) > 0.3
    wait_for(lambda: standing.standings()[0].lag == 0)


def test_receivers_that_hang_delay_no_subscriber_or_job_and_keep_no_database_connection(processes, receiver):
    release, hanging = Event(), dispatcher.SLOW_THREADS
    with Receiver() as stuck:
        stuck.answer = lambda data: release.wait(90) and 204
        for _ in range(hanging + dispatcher.QUICK_THREADS):
            services.create_subscription(url=stuck.url, event_types=["order.*"])
        # As their previous turns would have found.
        Subscriber.objects.update(slow=True)
        services.create_subscription(url=receiver.url, event_types=["order.*"])
        processes.start("relay")
        processes.start("worker", MODLEDGER_WEBHOOK_NETWORKS=LOOPBACK, MODLEDGER_WEBHOOK_TIMEOUT_SECONDS="90")
        try:
            record(order())
            wait_for(lambda: len(stuck.requests) == hanging)
            assert sql("SELECT count(*) FROM pg_stat_activity WHERE query ~ 'ledger_'")[0][0] < hanging
            record(order())
            job = jobs.start("verify")
            wait_for(lambda: receiver.places == [("o1", 1), ("o1", 2)])
            wait_for(lambda: Job.objects.get(id=job.id).status == "completed")
            assert stuck.accepted == []
        finally:
            release.set()
