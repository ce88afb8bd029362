from celery import shared_task

from ledger import broker
from ledger.jobs import kinds, open_imports
from ledger.jobs.models import Job
from moderation.permissions import READ_CASES
from moderation.services import claims, suspensions


@broker.every(seconds=10)
@shared_task(name="moderation.record_expired_suspensions")
@open_imports.waits
def record_expired_suspensions() -> None:
    while suspensions.record_expiries() and not broker.worker_is_stopping():
        pass


@broker.every(seconds=10)
@shared_task(name="moderation.release_abandoned_cases")
@open_imports.waits
def release_abandoned_cases() -> None:
    claims.release_abandoned()


@kinds.job(claims.REPORTS_JOB, title="Update a large case's reports", permission=READ_CASES, persistent=True)
def tell_reports(job: Job) -> bool:
    after = claims.tell_more_reports(**job.params | job.cursor)
    job.cursor = {"after": after}
    return after is None
