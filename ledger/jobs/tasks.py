from contextlib import ExitStack
from threading import Lock

from celery import shared_task

from ledger import broker
from ledger.jobs import ranges, runner
from ledger.jobs.models import Job
from ledger.runtime import heartbeats

# No worker knows how many others there are. So a call for help is passed on this often by those that are busy, and
# starts afresh from each that takes it.
PASSES = 6

# A worker's threads share one core: a second thread at a job would add nothing, and slow all other tasks.
_running: list[str] = []
_helping = Lock()
# A job that has used up this many attempts may be what kills the workers. A worker tries one of those at a time, until
# it makes a step, so that the others do not go on dying with it.
SUSPECT_FROM = 2
_trying_suspect = Lock()


@shared_task(name="ledger.run_job")
def run_job(job_id: str) -> None:
    called, trial = False, ExitStack()
    if runner.due().filter(id=job_id, attempts__gte=SUSPECT_FROM).exists():
        if not _trying_suspect.acquire(timeout=broker.TURN_SECONDS):
            return
        trial.callback(_trying_suspect.release)

    def after_step(job: Job) -> None:
        nonlocal called
        trial.close()
        if ranges.is_shared(job) and not called:
            called = True
            broker.hint(help_with_job, job_id, PASSES)

    turn = broker.Turn()
    _running.append(job_id)
    try:
        runner.run(job_id, progress=after_step, pause=turn.is_over)
    finally:
        trial.close()
        _running.remove(job_id)
    if turn.gave_way:
        broker.hint(run_job, job_id)


@shared_task(name="ledger.help_with_job")
def help_with_job(job_id: str, passes: int) -> None:
    if not ranges.are_on_offer(job_id):
        return
    if job_id in _running or not _helping.acquire(blocking=False):
        if passes:
            broker.hint(help_with_job, job_id, passes - 1)
        return
    turn = broker.Turn()
    try:
        broker.hint(help_with_job, job_id, PASSES)
        ranges.help_with(job_id, pause=lambda: job_id in _running or turn.is_over())
    finally:
        _helping.release()
    if turn.gave_way:
        broker.hint(help_with_job, job_id, PASSES)


@broker.every(seconds=heartbeats.INTERVAL_SECONDS)
@shared_task(name="ledger.resend_due_jobs")
def resend_due_jobs() -> None:
    heartbeats.beat("worker")
    for job_id in runner.due().order_by("id").values_list("id", flat=True)[:100]:
        run_job.delay(str(job_id))
    for job_id in Job.objects.filter(status=Job.Status.RUNNING, cursor__shared=True).values_list("id", flat=True):
        help_with_job.delay(str(job_id), PASSES)
    ranges.drop_leftovers()
