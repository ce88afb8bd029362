import re
from contextlib import suppress
from copy import copy
from datetime import timedelta
from functools import partial
from uuid import uuid4

import pytest
from django.db import OperationalError, connection, transaction
from django.utils import timezone

from ledger import access, errors, reading
from ledger.jobs import kinds, runner, services, tasks
from ledger.jobs.models import Job
from ledger.recorder import record
from ledger.runtime import context
from tests.support.background import in_thread
from tests.support.database import count_events, sql
from tests.support.facts import order


class Killed(BaseException):
    """Nothing handles it, so the job is left as SIGKILL leaves it."""


@pytest.fixture
def job_of(monkeypatch):
    monkeypatch.setattr(kinds, "registered", copy(kinds.registered))

    def start(step, **options):
        kinds.job("test", title="Test", permission=access.VERIFY, **options)(step)
        return services.start("test")

    return start


def three_orders(job):
    record(order())
    job.done += 1
    return job.done == 3


def state_of(job):
    return Job.objects.values_list("status", "done").get(id=job.id)


def test_repeated_message_does_no_harm_and_the_context_passes_through(job_of):
    with context.acting(actor_id="staff:1", correlation_id="c"):
        job = job_of(three_orders)
    for _ in range(2):
        runner.run(job.id)
    assert [(event.stored.actor_id, event.stored.correlation_id) for event in reading.history("order", "o1")] == [
        ("staff:1", "c")
    ] * 3


def test_job_started_in_a_rolled_back_transaction_is_never_sent(job_of):
    job_of(three_orders)
    with transaction.atomic():
        services.start("test")
        transaction.set_rollback(True)
    assert (Job.objects.count(), sql("SELECT count(*) FROM pgmq.q_modledger")) == (1, [(1,)])


@pytest.mark.parametrize(
    "meanwhile", ["lease = gen_random_uuid()", "due_at = now() - interval '1 s'", "status = 'cancelled'"]
)
def test_worker_without_its_lease_cannot_write(job_of, meanwhile):
    def step(job):
        if job.done == 1:
            in_thread(lambda: sql(f"UPDATE ledger_jobs SET {meanwhile}")).result(30)
        return three_orders(job)

    job = job_of(step)
    runner.run(job.id)
    assert (state_of(job)[1], count_events()) == (1, 1)


def test_leased_job_is_left_to_its_worker(job_of):
    def step(job):
        in_thread(lambda: runner.run(job.id)).result(30)
        return three_orders(job)

    runner.run(job_of(step).id)
    assert count_events() == 3


def test_refusal_fails_the_job_and_rolls_back_its_batch(job_of):
    def step(job):
        three_orders(job)
        raise errors.Damaged("It is broken.")

    failed = []
    job = job_of(step, on_failure=failed.append)
    runner.run(job.id)
    assert [(job.status, job.error) for job in failed] == [("failed", "It is broken.")]
    assert count_events() == 0


@pytest.mark.parametrize(("persistent", "status"), [(False, "failed"), (True, "running")])
def test_crash_is_retried_and_its_message_is_not_kept(job_of, persistent, status):
    attempts = []

    def step(job):
        attempts.append(job.attempts)
        raise ValueError("a member's text")

    job = job_of(step, persistent=persistent)
    for _ in range(runner.ATTEMPTS):
        Job.objects.update(due_at=None)
        runner.run(job.id)
    assert attempts == [1, 2, 3, 4, 5]
    assert Job.objects.values_list("status", "error").get() == (status, "It kept crashing with ValueError.")


@pytest.mark.parametrize(("persistent", "status", "tried"), [(False, "failed", 15), (True, "running", 17)])
def test_job_whose_workers_keep_dying_waits_ever_longer_before_it_fails(job_of, persistent, status, tried):
    def step(job):
        attempts.append(job.attempts)
        raise Killed

    attempts, waits, job = [], [], job_of(step, persistent=persistent)
    for _ in range(30):
        Job.objects.update(due_at=None)
        with suppress(Killed):
            runner.run(job.id)
        job.refresh_from_db()
        if job.is_open and not job.lease:
            assert not runner.is_running("test")
            waits.append(round((job.due_at - timezone.now()).total_seconds() / 30) * 30)
    assert attempts == list(range(1, tried + 1))
    assert waits == [*range(30, 301, 30), *[300] * 3 * persistent]
    assert (job.status, job.error) == (status, "Its worker kept dying.")


def test_job_that_outlives_many_workers_completes_with_no_error(job_of):
    job = job_of(three_orders)
    Job.objects.update(attempts=runner.DEATHS - 1, lease=uuid4())
    runner.run(job.id)
    runner.run(job.id)
    assert state_of(job) == ("running", 0)
    Job.objects.update(due_at=None)
    runner.run(job.id)
    assert Job.objects.values_list("status", "done", "error").get() == ("completed", 3, "")


def test_outages_use_up_no_attempts_even_when_that_cannot_be_stored_at_once(job_of, monkeypatch):
    def away(job):
        raise OperationalError

    def step(job):
        if len(attempts) > runner.ATTEMPTS:
            return True
        attempts.append(job.attempts)
        outage.setattr(runner, "_held", away)
        raise OperationalError

    attempts, job = [], job_of(step)
    for _ in range(runner.ATTEMPTS + 2):
        Job.objects.update(due_at=None)
        with monkeypatch.context() as outage, suppress(OperationalError):
            runner.run(job.id)
    assert (attempts, Job.objects.get().status) == ([1] * 6, "completed")


def test_stopping_worker_hands_its_job_back_at_once(job_of):
    job = job_of(three_orders)
    runner.run(job.id, pause=lambda: count_events() == 2)
    assert state_of(job) == ("running", 2)
    runner.run(job.id)
    assert state_of(job) == ("completed", 3)


@pytest.mark.parametrize(("lease_left", "says"), [(60, "It is being tried again"), (-1, "The job waits for one")])
def test_jobs_page_tells_a_retry_in_progress_from_a_worker_that_is_gone(admin_as, lease_left, says):
    due_at = timezone.now() + timedelta(seconds=lease_left)
    job = Job.objects.create(kind="verify", status="running", error="OSError", lease=uuid4(), due_at=due_at)
    assert says in admin_as("operator").get(f"/admin/jobs/job/{job.id}/change/").text


def test_pages_say_that_a_job_waits_and_it_can_be_cancelled(admin_as):
    due_at = timezone.now() + timedelta(seconds=99)
    job = Job.objects.create(kind="archive", status="running", error=runner.KEPT_DYING, due_at=due_at)
    owner, page = admin_as("owner"), f"/admin/jobs/job/{job.id}/change/"
    assert re.search(r"kept dying\. It will be tried again in \d\d s\.", owner.get(page).text)
    assert all(">Waiting<" in owner.get(path).text for path in (page, "/admin/"))
    assert ">Cancelled<" in owner.post(page, follow=True).text


def test_command_says_once_why_its_job_waits(job_of, caplog):
    job = job_of(three_orders)
    Job.objects.update(error=runner.KEPT_DYING, due_at=timezone.now() + timedelta(seconds=0.9))
    services.finish(job)
    assert [message.partition(" in ")[0] for message in caplog.messages] == [
        "Its worker kept dying. It will be tried again"
    ]
    assert state_of(job) == ("completed", 3)


@pytest.mark.parametrize("interrupt", [KeyboardInterrupt, SystemExit])
@pytest.mark.parametrize("mid_statement", [False, True])
def test_interrupt_cancels_a_commands_job(job_of, interrupt, mid_statement):
    def step(job):
        if job.attempts > 1:
            return True
        record(order())
        try:
            raise interrupt
        finally:
            if mid_statement:
                connection.connection.pgconn.send_query(b"SELECT 1")
                sql("SELECT 2")

    job_of(step).delete()
    with pytest.raises(interrupt):
        services.run_here("test")
    assert (Job.objects.get().status, count_events()) == ("cancelled", 0)


def test_interrupted_job_can_be_taken_up_at_once(job_of):
    def interrupted_once(job):
        done = three_orders(job)
        if interrupts:
            raise interrupts.pop()
        return done

    interrupts, job = [KeyboardInterrupt], job_of(interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        runner.run(job.id)
    runner.run(job.id)
    assert (state_of(job), count_events()) == (("completed", 3), 3)


def test_worker_tries_one_job_at_a_time_of_those_that_may_have_killed_it(job_of):
    def step(job):
        if not job.params:
            for other in (second, fresh):
                in_thread(partial(tasks.run_job, str(other.id))).result(30)
            seen.append([state_of(other)[0] for other in (second, fresh)])
        return bool(job.params) or len(seen) == 2

    seen, first, second, fresh = [], job_of(step), services.start("test", n=2), services.start("test", n=3)
    Job.objects.exclude(id=fresh.id).update(attempts=tasks.SUSPECT_FROM)
    tasks.run_job(str(first.id))
    assert seen == [["pending", "completed"], ["completed", "completed"]]
