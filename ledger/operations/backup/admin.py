from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from ledger import access
from ledger.admin import navigation, pages
from ledger.admin.commands import Command, ask_and_run
from ledger.jobs import services
from ledger.jobs.models import Job
from ledger.operations.backup import local_backups, loss
from ledger.operations.backup.events import BACK_UP
from ledger.operations.keys import keys_file

ROWS = 20

navigation.link(
    "Operations", "Backups", icon="backup", url_name="admin:backups", permission=access.READ_OPERATIONS, order=70
)

START = Command(
    "backup",
    "Back up now",
    BACK_UP,
    lambda request: services.start("backup"),
    explanation="Writes an encrypted copy of the database, the files and the archive into the server's data folder. "
    "It cannot be downloaded, and it expires. To restore it elsewhere you also need the keys file, which "
    "“modledger keys export FILE” writes.",
    done="The backup has started.",
)


@pages.page("backups/", name="backups", permission=access.READ_OPERATIONS)
def overview(request: HttpRequest) -> HttpResponse:
    kept = {str(backup.path): backup for backup in local_backups.kept()}
    jobs = Job.objects.filter(kind="backup").order_by("-id")[:ROWS]
    return pages.render(
        request,
        "backup/overview.html",
        "Backups",
        rows=[(job, kept.get(job.result.get("file"))) for job in jobs],
        days=settings.MODLEDGER_BACKUP_DAYS,
        keys_are_exported=keys_file.is_exported(),
        lost=loss.lost_checkpoint(),
        buttons=[(START, reverse("admin:backups_start"))] if request.user.has_perm(BACK_UP) else [],
    )


@pages.page("backups/start/", name="backups_start", permission=BACK_UP)
def start(request: HttpRequest) -> HttpResponse:
    return ask_and_run(request, START, back=reverse("admin:backups"))
