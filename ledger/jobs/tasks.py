from celery import shared_task

from ledger import broker
from ledger.jobs import runner
from ledger.runtime import heartbeats


@shared_task(name="ledger.run_job")
def run_job(job_id: str) -> None:
    runner.run(job_id, pause=broker.worker_is_stopping)


@broker.every(seconds=heartbeats.INTERVAL_SECONDS)
@shared_task(name="ledger.resend_due_jobs")
def resend_due_jobs() -> None:
    heartbeats.beat("worker")
    for job_id in runner.due().order_by("id").values_list("id", flat=True)[:100]:
        run_job.delay(str(job_id))
