"""The paths under `transparency/`."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import mixins
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from ledger.api.views import AggregateViewSet, WorkflowViewSet, routes
from ledger.errors import InvalidTransition
from ledger.jobs.models import Job
from moderation.api.serializers import Resource
from moderation.transparency import acts
from moderation.transparency.database import statements, status
from moderation.transparency.models import Database, Submission, YearlyReport
from moderation.transparency.permissions import COUNT, READ_DATABASE
from moderation.transparency.report import files, services
from moderation.transparency.report.year import Year

FAILURES_SHOWN = 100


class SubmissionSerializer(Resource):
    class Meta:
        model = Submission
        fields = "__all__"


@extend_schema_serializer(many=False)
class TransparencyDatabaseSerializer(s.Serializer[Any]):
    sending = s.BooleanField()
    url = s.CharField(allow_null=True)
    sending_since = s.DateTimeField(allow_null=True)
    paused = s.BooleanField(help_text="Whether its subscriber is paused.")
    backlog = s.IntegerField(help_text="Decisions that have yet to be sent or passed over, counted up to 10,000.")
    backlog_seconds = s.FloatField()
    dead_letters = s.IntegerField(help_text="Those of the backlog that are no longer retried.")
    trouble = s.CharField(allow_blank=True, help_text="Why the latest request failed.")
    accepted = s.IntegerField()
    refused = s.IntegerField()
    failures = SubmissionSerializer(many=True, help_text="The first 100 of the refused.")
    preview = s.JSONField(help_text="The rules' words, and the latest statements, as they would be published.")

    def to_representation(self, instance: Any) -> dict[str, Any]:
        failures = Submission.objects.filter(status=Submission.Status.REFUSED).order_by("id")[:FAILURES_SHOWN]
        more = {"accepted": status.accepted(), "failures": failures, "preview": statements.preview()}
        return super().to_representation(status.now()._asdict() | more)


class YearlyReportSerializer(Resource):
    class Meta:
        model = YearlyReport
        fields = "__all__"


class ReportJobSerializer(Resource):
    class Meta:
        model = Job
        fields = ("id", "kind", "status", "params", "result", "error", "created_at", "finished_at")


class TransparencyDatabase(WorkflowViewSet):
    """Sending statements of reasons to the EU's Transparency Database."""

    queryset = Database.objects.all()
    serializer_class = TransparencyDatabaseSerializer
    pagination_class = None
    filter_backends = ()
    requires = {"list": READ_DATABASE}
    acts = (acts.START,)

    def list(self, request: Request) -> Response:
        return Response(self.get_serializer(Database()).data)


class Stops(WorkflowViewSet):
    queryset = Database.objects.all()
    serializer_class = TransparencyDatabaseSerializer
    acts = (acts.STOP,)


class Submissions(AggregateViewSet):
    """What became of each statement, by its decision's id. `?status=refused` lists those that wait for a person."""

    queryset = Submission.objects.all()
    serializer_class = SubmissionSerializer
    filterset_fields = ("status",)
    acts = acts.FOLLOW_UPS


class Years(AggregateViewSet):
    """Each year's texts, and the sizes of the checkpoints at which its report was made."""

    queryset = YearlyReport.objects.all()
    serializer_class = YearlyReportSerializer
    acts = (acts.WRITE,)


class TransparencyReports(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkflowViewSet):
    """The jobs that make yearly reports."""

    queryset = Job.objects.filter(kind=services.JOB)
    serializer_class = ReportJobSerializer
    requires = dict.fromkeys(("list", "retrieve", "download"), COUNT)
    acts = (acts.MAKE,)

    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    @action(detail=True)
    def download(self, request: Request, pk: str) -> HttpResponse:
        """The sheets, `index.html` and the checkpoint, as a ZIP file."""
        if (job := self.get_object()).status != Job.Status.COMPLETED:
            raise InvalidTransition(f"There is no report to download: its job is {job.status}.")
        return files.download(Year(job.result["year"], job.result["tree_size"]))


urlpatterns = routes(
    transparency__database=TransparencyDatabase,
    transparency__database__stop=Stops,
    transparency__submissions=Submissions,
    transparency__years=Years,
    transparency__reports=TransparencyReports,
)
