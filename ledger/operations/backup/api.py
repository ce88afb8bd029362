"""`backups/`"""

from functools import partial

from ledger.acts import Act
from ledger.api.views import routes
from ledger.jobs import services
from ledger.operations.backup.events import BACK_UP
from ledger.operations.jobs.api import JobViewSet

START = Act(
    "backup",
    "Back up now",
    BACK_UP,
    partial(services.start, "backup"),
    status=202,
    explanation="Writes an encrypted copy of the database, the files and the archive into the server's data folder. "
    "It cannot be downloaded, and it expires. To restore it elsewhere you also need the keys file, which "
    "“modledger keys export FILE” writes.",
    done="The backup has started.",
)


class Backups(JobViewSet):
    acts = (START,)


urlpatterns = routes(backups=Backups)
