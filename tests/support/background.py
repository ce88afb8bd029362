"""Background work, done in the test's own process."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from django.db import connection

from ledger.integrity import replay
from ledger.jobs import runner, services
from ledger.log import relay
from tests.support.database import sql


def run_jobs():
    """Run every job that is due, and those that they start."""
    while job := runner.due().order_by("id").first():
        runner.run(job.id)
    relay.seal()


def verify(**params):
    job = services.run_here("verify", **params)
    assert job.status == "completed", job.error
    return job.result


def drift():
    job = services.run_here("replay", **replay.params_for(check=True))
    assert job.status == "completed", job.error
    return job.result["drift"]


def in_thread(work):
    """Start work on a connection of its own, and give its future."""

    def run():
        try:
            return work()
        finally:
            connection.close()

    pool = ThreadPoolExecutor(1)
    future = pool.submit(copy_context().run, run)
    pool.shutdown(wait=False)
    return future


def wait_for(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


def wait_until_blocked(sessions=1):
    """Wait until other connections are waiting for a lock."""
    wait_for(lambda: sql("SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted")[0][0] >= sessions)
