"""A process that freezes in a transaction must not hold up its peers for longer than a lease."""

import signal
from threading import Event

import pytest
from django.db import transaction

from ledger.db import locks
from ledger.delivery import handlers, retry_queue, turns
from ledger.delivery.handlers import subscriber
from ledger.log import relay, tree
from ledger.operations.archive import tasks as archive_tasks
from ledger.recorder import record
from ledger.runtime.hooks import Registry
from tests.support.background import in_thread, wait_for, wait_until_blocked
from tests.support.database import sql
from tests.support.facts import order


@pytest.fixture
def freezer(settings):
    """A function that freezes its first caller until `thaw` is set."""
    settings.MODLEDGER_LEASE_SECONDS, settings.MODLEDGER_WEBHOOK_TIMEOUT_SECONDS = 1, 0

    def freeze(*arguments):
        if not freeze.frozen.is_set():
            freeze.frozen.set()
            freeze.thaw.wait(60)

    freeze.frozen, freeze.thaw = Event(), Event()
    yield freeze
    freeze.thaw.set()


def test_frozen_relay_makes_way_and_carries_on_when_it_wakes(freezer, monkeypatch):
    monkeypatch.setattr(relay, "on_seal", [freezer])
    record(order("a"))
    stop = Event()
    running = in_thread(lambda: relay.run(stop))
    try:
        assert freezer.frozen.wait(30)
        assert relay.seal() == 1
        freezer.thaw.set()
        record(order("b"))
        wait_for(lambda: tree.size() == 2 or running.done())
    finally:
        stop.set()
    running.result()


def test_worker_frozen_while_noting_a_failure_loses_the_subscriber(freezer, monkeypatch):
    monkeypatch.setattr(handlers, "registered", Registry("subscriber"))
    seen = []

    @subscriber("test", event_types=["order.*"], start="beginning")
    def fail_at_first(event):
        assert freezer.frozen.is_set()
        seen.append(event.stored.aggregate_id)

    note_failure = retry_queue.failed
    monkeypatch.setattr(retry_queue, "failed", lambda *arguments: freezer() or note_failure(*arguments))
    record(order("a"))
    relay.seal()
    frozen = in_thread(lambda: turns.take("test"))
    assert freezer.frozen.wait(30)
    wait_for(lambda: turns.take("test") and seen, 20)
    freezer.thaw.set()
    assert (frozen.exception(30) is not None, seen) == (True, ["a"])


def test_worker_frozen_in_a_scheduled_task_loses_its_locks(processes):
    worker = processes.start("worker", MODLEDGER_LEASE_SECONDS="1")
    try:
        with transaction.atomic():
            locks.serialize(archive_tasks.FREE_SPACE)
            in_thread(archive_tasks.free_space_when_due.delay).result()
            wait_until_blocked()
            worker.send_signal(signal.SIGSTOP)
        wait_for(lambda: not sql("SELECT pid FROM pg_locks WHERE classid = 19789"), 10)
    finally:
        worker.send_signal(signal.SIGCONT)
