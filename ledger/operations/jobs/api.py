"""`jobs/`, and the paths that start the ledger's own jobs."""

from functools import partial
from typing import Any

from django import forms
from django.db.models import QuerySet, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from ledger import access, registry
from ledger.acts import Act
from ledger.acts.inputs import OPTIONAL, IdField, Input
from ledger.api.views import WorkflowViewSet, routes
from ledger.integrity import replay
from ledger.jobs import kinds, services
from ledger.jobs.models import Job


class JobSerializer(serializers.ModelSerializer[Job]):
    class Meta:
        model = Job
        fields = (
            *("id", "kind", "status", "params", "done", "total", "result", "error"),
            *("requested_by", "created_at", "finished_at"),
        )


def _types() -> list[tuple[str, str]]:
    return [("", "Everything"), *((name, name) for name in sorted(registry.models()))]


class ReplayInput(Input):
    aggregate_type = IdField(
        style={"form": forms.ChoiceField(label="Type", choices=_types, required=False)}, **OPTIONAL
    )
    aggregate_id = IdField(label="Id", help_text="Leave it empty for the whole type.", **OPTIONAL)
    check = serializers.BooleanField(default=False, help_text="Only list the drift. An auditor may do no more.")


VERIFY = Act(
    "verify",
    "Verify the ledger",
    access.VERIFY,
    partial(services.start, "verify"),
    status=202,
    explanation="Checks every chain, the tree, each signature and the data keys. It changes nothing.",
    done="The verification has started.",
)
REPLAY = Act(
    "replay",
    "Replay",
    access.CHECK_STATE,
    replay.start,
    ReplayInput,
    by_caller=True,
    status=202,
    explanation="Rebuilds the state from the ledger. It sends nothing, and is safe beside live writes.",
    asks=("aggregate_type", "aggregate_id"),
    done="The replay has started.",
)


class JobViewSet(WorkflowViewSet):
    """The base of any path that answers with a job."""

    queryset = Job.objects.all()
    serializer_class = JobSerializer


class JobFilter(filters.FilterSet):
    requested_by = filters.CharFilter(method="by_requester", help_text="An id, as the list shows it.")

    class Meta:
        model = Job
        fields = ("kind", "status")

    def by_requester(self, jobs: QuerySet[Job], name: str, who: str) -> QuerySet[Job]:
        requester = Coalesce(KT("context__actor_id"), KT("context__recorded_by"), output_field=TextField())
        return jobs.alias(requester=requester).filter(requester=who)


class Jobs(mixins.ListModelMixin, mixins.RetrieveModelMixin, JobViewSet):
    # Each job is then shown by the permission of its kind.
    requires = dict.fromkeys(("list", "retrieve", "cancel"), access.READ_LOG)
    filterset_class = JobFilter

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
        """Stop a job after its current step."""
        return self.perform(Input, services.cancel, job=self.get_object(), by=self.principal)


class Replays(JobViewSet):
    acts = (REPLAY,)


class Verifications(JobViewSet):
    acts = (VERIFY,)


urlpatterns = routes(jobs=Jobs, replays=Replays, verifications=Verifications)
