"""`jobs/`, and the paths that start the ledger's own jobs."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from ledger import access
from ledger.api.inputs import IdField, Input
from ledger.api.views import WorkflowViewSet, routes
from ledger.integrity import replay
from ledger.jobs import kinds, services
from ledger.jobs.models import Job


class JobSerializer(serializers.ModelSerializer[Job]):
    class Meta:
        model = Job
        fields = (
            "id",
            "kind",
            "status",
            "params",
            "done",
            "total",
            "result",
            "error",
            "requested_by",
            "created_at",
            "finished_at",
        )


class ReplayInput(Input):
    aggregate_type = IdField(required=False, allow_null=True)
    aggregate_id = IdField(required=False, allow_null=True)
    check = serializers.BooleanField(default=False, help_text="Only list the drift.")


class JobViewSet(WorkflowViewSet):
    """The base of any path that answers with a job."""

    queryset = Job.objects.all()
    serializer_class = JobSerializer


class Jobs(mixins.ListModelMixin, mixins.RetrieveModelMixin, JobViewSet):
    # Each job is then shown by the permission of its kind.
    requires = dict.fromkeys(("list", "retrieve", "cancel"), access.READ_LOG)
    filterset_fields = ("kind", "status")

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return (
            super().filter_queryset(queryset.filter(kind__in=kinds.visible_to(self.principal)))
            if self.action == "list"
            else queryset
        )

    def get_object(self) -> Job:
        job = super().get_object()
        access.require(self.principal, kinds.registered[job.kind].permission)
        return job

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        return self.perform(Input, services.cancel, job=self.get_object(), by=self.principal)


class Replays(JobViewSet):
    requires = {"create": access.CHECK_STATE}

    @extend_schema(request=ReplayInput, responses={202: JobSerializer})
    def create(self, request: Request) -> Response:
        """Rebuild everything, one type or one entity. An auditor may only check."""
        return self.perform(ReplayInput, replay.start, status=202, by=self.principal)


class Verifications(JobViewSet):
    requires = {"create": access.VERIFY}

    @extend_schema(request=None, responses={202: JobSerializer})
    def create(self, request: Request) -> Response:
        """Verify the ledger. The job's `result.ok` is the answer."""
        return self.perform(Input, services.start, status=202, kind="verify")


urlpatterns = routes(jobs=Jobs, replays=Replays, verifications=Verifications)
