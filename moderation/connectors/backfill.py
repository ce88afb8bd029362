"""The job that fetches a platform's history, a page at a step."""

from django.utils import timezone

from ledger.errors import Forbidden, InvalidTransition, Unavailable
from ledger.jobs import runner
from ledger.jobs.models import Job
from moderation.connectors import intake, links
from moderation.connectors.models import Connection
from moderation.connectors.records import Entity
from moderation.connectors.session import Rejected

JOB = "backfill"


def latest(name: str) -> Job | None:
    return Job.objects.filter(kind=JOB, params__name=name).order_by("-id").first()


def take_page(job: Job) -> bool:
    if not (link := links.find(job.params["name"])):
        raise InvalidTransition("The connection was deleted.")
    connection, seen_at = links.opened(link).connection, timezone.now()
    if connection.status == Connection.Status.PAUSED:
        raise Unavailable("The connection is paused.")
    with links.in_a_job(link) as platform:
        try:
            with links.calling(platform, runner.keeping_lease(job)):
                page = platform.backfill(job.cursor)
        except Rejected as refusal:
            raise Forbidden(f"{refusal} Check the connection. A new backfill goes on from here.") from None
        intake.take(connection, page.records, seen_at=seen_at, is_backfill=True).note_on(link)
    job.cursor, job.done = page.cursor, job.done + sum(isinstance(one, Entity) for one in page.records)
    total = page.total or job.total
    job.total = (total and max(total, job.done)) if page.more else job.done
    return not page.more
