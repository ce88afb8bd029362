"""`backups/`"""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from ledger.api.inputs import Input
from ledger.api.views import routes
from ledger.jobs import services
from ledger.operations.backup.events import BACK_UP
from ledger.operations.jobs.api import JobSerializer, JobViewSet


class Backups(JobViewSet):
    requires = {"create": BACK_UP}

    @extend_schema(request=None, responses={202: JobSerializer})
    def create(self, request: Request) -> Response:
        """Write a backup into the server's data folder. No path serves it."""
        return self.perform(Input, services.start, status=202, kind="backup")


urlpatterns = routes(backups=Backups)
