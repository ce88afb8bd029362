from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from ledger import access
from ledger.admin import pages
from ledger.admin.commands import Command, ask_and_run
from ledger.admin.navigation import Entry
from ledger.jobs.models import Job
from ledger.operations.backup import api, local_backups, loss
from ledger.operations.backup.events import BACK_UP
from ledger.operations.keys import keys_file
from ledger.runtime.conf import options

ROWS = 20


START = Command.of(api.START)


@pages.page(
    "backups/", name="backups", permission=access.READ_OPERATIONS, sidebar=Entry("Operations", "Backups", "backup", 70)
)
def overview(request: HttpRequest) -> HttpResponse:
    kept = {str(backup.path): backup for backup in local_backups.kept()}
    jobs = Job.objects.filter(kind="backup").order_by("-id")[:ROWS]
    return pages.render(
        request,
        "backup/overview.html",
        "Backups",
        rows=[(job, kept.get(job.result.get("file"))) for job in jobs],
        days=options.backup_days,
        keys_are_exported=keys_file.is_exported(),
        lost=loss.lost_checkpoint(),
        buttons=[(START, reverse("admin:backups_start"))] if request.user.has_perm(BACK_UP) else [],
    )


@pages.page("backups/start/", name="backups_start", permission=BACK_UP)
def start(request: HttpRequest) -> HttpResponse:
    return ask_and_run(request, START, back=reverse("admin:backups"))
