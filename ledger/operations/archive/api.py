"""`archives/`"""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from ledger.api.inputs import Input, MomentField
from ledger.api.views import routes
from ledger.operations.archive import services
from ledger.operations.archive.events import ARCHIVE
from ledger.operations.jobs.api import JobSerializer, JobViewSet


class ArchiveInput(Input):
    before = MomentField()


class Archives(JobViewSet):
    requires = {"create": ARCHIVE}

    @extend_schema(request=ArchiveInput, responses={202: JobSerializer})
    def create(self, request: Request) -> Response:
        """Move the sealed events that were recorded before a time to the archive."""
        return self.perform(ArchiveInput, services.start, status=202)


urlpatterns = routes(archives=Archives)
