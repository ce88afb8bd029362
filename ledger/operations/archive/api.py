"""`archives/`"""

from django import forms

from ledger.acts import Act
from ledger.acts.inputs import Input, MomentField
from ledger.api.views import routes
from ledger.operations.archive import services
from ledger.operations.archive.events import ARCHIVE
from ledger.operations.jobs.api import JobViewSet


class ArchiveInput(Input):
    before = MomentField(
        style={
            "form": forms.DateTimeField(
                label="Recorded before",
                help_text="Midnight in your account's time zone.",
                widget=forms.DateInput({"type": "date"}),
            )
        }
    )


START = Act(
    "archive",
    "Archive old events",
    ARCHIVE,
    services.start,
    ArchiveInput,
    status=202,
    explanation="Moves sealed events from PostgreSQL to Parquet files, for good. They stay readable, provable and "
    "erasable. Each file is read back and checked before its rows are deleted.",
    done="Archiving has started.",
)


class Archives(JobViewSet):
    acts = (START,)


urlpatterns = routes(archives=Archives)
