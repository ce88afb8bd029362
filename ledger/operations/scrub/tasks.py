"""The scrub's job, and the task that starts it each night."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from celery import shared_task
from django.db import connection, transaction
from django.utils import timezone

from ledger import access, broker, erasure, retention
from ledger.db import locks
from ledger.erasure import scrub_history, statistics
from ledger.events import Scrubbed
from ledger.formats.ids import new_id
from ledger.jobs import kinds, runner, services
from ledger.jobs.models import Job
from ledger.operations.scrub import rewrite, server
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import context

KIND = "scrub"
RETRY_AFTER = timedelta(minutes=30)


@kinds.job(KIND, title="Clear what erasures left", permission=access.READ_OPERATIONS)
def scrub(job: Job) -> bool:
    """Rewrite one table a step. The job's own transaction must not touch them, or the swap would wait for it."""
    if not job.cursor:
        # Every key that was destroyed before this moment has been committed by now.
        locks.serialize(erasure.DESTROYING_KEYS)
        job.cursor = {"started_at": timezone.now().isoformat(), "tables": sorted(statistics.personal_columns())}
        job.total, job.result = len(job.cursor["tables"]) + 1, {"tables_out_of_reach": []}
        return False
    if job.cursor["tables"]:
        name = job.cursor["tables"][0]
        if not _on_own_session(job, partial(rewrite.rewrite, name=name)):
            job.result["tables_out_of_reach"].append(name)
        job.cursor["tables"], job.done = job.cursor["tables"][1:], job.done + 1
        return False
    runner.while_keeping_lease(job, _clear_storage)
    cleared = {"file_versions": True, "tables": not job.result["tables_out_of_reach"]}
    cleared["statistics"] = (
        _on_own_session(job, server.rewrite_statistics) and statistics.are_free_of_personal_columns()
    )
    # A page that still holds erased text is copied to the log again whenever it changes.
    cleared["write_ahead_log"] = all(cleared.values()) and _on_own_session(job, server.overwrite_log)
    places = [place for place in scrub_history.PLACES if cleared[place]]
    record(WorkflowEvent(new_id(), Scrubbed(datetime.fromisoformat(job.cursor["started_at"]), places)))
    job.result |= {"cleared": places, "out_of_reach": [place for place in scrub_history.PLACES if not cleared[place]]}
    job.done += 1
    return True


@broker.every(seconds=300)
@shared_task(name="ledger.scrub_when_due")
@transaction.atomic
def scrub_when_due() -> None:
    locks.serialize("nightly scrub")
    now, last = timezone.now(), Job.objects.filter(kind=KIND).order_by("-id").first()
    if (last is None or (last.finished_at and last.finished_at < now - RETRY_AFTER)) and scrub_history.is_due(now):
        with context.acting(recorded_by="system:beat"):
            services.start(KIND)


def _on_own_session(job: Job, work: Callable[[rewrite.Session], bool]) -> bool:
    def call() -> bool:
        with server.session() as own:
            return work(own)

    return runner.while_keeping_lease(job, call)


def _clear_storage() -> None:
    """Run the apps' scrub steps. This runs on its own thread, so it closes that thread's connection."""
    try:
        for step in retention.scrub_steps:
            step(scrub_history.keys_since_last_scrub())
    finally:
        connection.close()
