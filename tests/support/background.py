"""Background work, done in the test's own process."""

import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from unittest.mock import patch

from django.db import connection
from django.test import override_settings

from ledger.integrity import replay
from ledger.jobs import ranges, runner, services
from ledger.jobs.models import Job, Range
from ledger.log import relay
from tests.support.database import sql


def run_jobs():
    """Run every job that is due, and those that they start."""
    while job := runner.due().order_by("id").first():
        runner.run(job.id)
    relay.seal()


def planned(kind, **params):
    """Start a job, and take only its first step here, so that its ranges are of the sizes that the test has set."""
    job = services.start(kind, **params)
    runner.run(job.id, pause=Job.objects.filter(id=job.id).exclude(cursor={}).exists)
    return job


def by_helpers(kind, **params):
    """Run a job in place, however small it is, and leave to two other processes all that they will do."""
    done_by_them = []

    def stand_back(job):
        if not done_by_them:
            wait_for(lambda: not multiprocessing.active_children())
            done_by_them.append(Range.objects.filter(finished=True).count())

    with patch.object(ranges, "SHARED_FROM_EVENTS", 0), override_settings(MODLEDGER_JOB_PROCESSES=3):
        job = services.run_here(kind, progress=stand_back, **params)
    assert (job.status, done_by_them[0] > 2) == ("completed", True), job.error
    return job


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
