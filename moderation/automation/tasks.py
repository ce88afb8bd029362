from django.db.models import QuerySet

from ledger import reading
from ledger.jobs import expiry
from ledger.jobs.kinds import job
from ledger.jobs.models import Job
from moderation.automation import events, permissions, rehearsal, undo

job(
    rehearsal.KIND,
    title="Rehearse an automation",
    permission=permissions.READ,
    cancel_permission=permissions.KEEP,
    on_failure=rehearsal.clear,
)(rehearsal.step)


@expiry.needed.register
def latest_rehearsals() -> QuerySet[Job]:
    """An automation's page shows its latest one."""
    return expiry.latest_by("params__automation_id").filter(kind=rehearsal.KIND, status=Job.Status.COMPLETED)


@job(undo.KIND, title="Undo an automation's acts", permission=permissions.READ, persistent=True)
def undo_the_rest(job: Job) -> bool:
    """The reason is text, so it is read from the event that asked."""
    automation_id = job.params["automation_id"]
    asked = next(reading.history(events.AUTOMATION, automation_id, first=job.params["version"])).data
    after = job.cursor.get("after", job.params["after"])
    job.cursor["after"] = undo.some(automation_id, asked.since, asked.until, asked.reason, after)
    return job.cursor["after"] is None
