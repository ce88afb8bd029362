"""`archives/`"""

from datetime import datetime
from typing import Any

from django import forms
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from ledger.acts import Act
from ledger.acts.inputs import Input, MomentField
from ledger.api import filters
from ledger.api.views import routes
from ledger.operations.archive import services
from ledger.operations.archive.events import ARCHIVE
from ledger.operations.jobs.api import JobViewSet


class ArchiveInput(Input):
    # The admin asks for it on the page before, so as to show the preview.
    before = MomentField(style={"form": forms.DateTimeField(widget=forms.HiddenInput)})


class ArchivePreview(serializers.Serializer[Any]):
    events = serializers.IntegerField(help_text="How many would move.")
    bytes = serializers.IntegerField(help_text="Of their payloads, before compression.")
    staying = serializers.IntegerField(help_text="The sealed events that would stay in PostgreSQL.")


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
    requires = {"preview": ARCHIVE}

    @extend_schema(parameters=[OpenApiParameter("before", datetime, required=True)], responses=ArchivePreview)
    @action(detail=False)
    def preview(self, request: Request) -> Response:
        """How much would move. It moves nothing."""
        return Response(services.preview(filters.moment(request.query_params.get("before", ""), "before"))._asdict())


urlpatterns = routes(archives=Archives)
