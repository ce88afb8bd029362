from ledger.jobs.kinds import job
from ledger.jobs.models import Job
from ledger.log import backlog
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
