from collections.abc import Iterator

from django.db.models import QuerySet

from ledger import reading
from ledger.jobs import expiry
from ledger.jobs.kinds import job
from ledger.jobs.models import Job
from ledger.log import backlog, thinning, tree
from moderation.transparency.events import YearlyReportMade
from moderation.transparency.permissions import COUNT
from moderation.transparency.report import overview, services
from moderation.transparency.report.year import Year


@job(services.JOB, title="Make a transparency report", permission=COUNT)
def make_report(job: Job) -> bool:
    """It keeps no file: the checkpoint gives the same ones at each download."""
    if job.params["tree_size"] is None:
        backlog.wait()
    year = Year(job.params["year"], job.params["tree_size"])
    services.note_as_made(year)
    job.result = {
        "year": year.number,
        "tree_size": year.checkpoint.size,
        "checkpoint": year.checkpoint.note,
        "totals": overview.totals(year),
        "gaps": overview.gaps(year),
        "download": f"/api/v1/transparency/reports/{job.id}/download/",
    }
    return True


@expiry.needed.register
def reports_made() -> QuerySet[Job]:
    """A report's address for download names its job."""
    return Job.objects.filter(kind=services.JOB, status=Job.Status.COMPLETED)


@thinning.needed_sizes.register
def sizes_of_reports() -> Iterator[int]:
    return (made.tree_size for _, made in reading.impersonal([YearlyReportMade], tree.size()))
