"""`reports/`, `cases/` and `muted-reporters/`."""

from collections.abc import Callable
from typing import Any

from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from ledger import access, entities
from ledger.api.inputs import Input
from ledger.api.views import WorkflowViewSet
from ledger.errors import NotFound
from moderation import permissions
from moderation.api import inputs, serializers
from moderation.models import Case, Note, Report, Reporter
from moderation.permissions import READ_CASES, WORK_CASES
from moderation.services import cases, reports

STEPS = dict.fromkeys(("assign", "release", "escalate", "resolve"), WORK_CASES)


class CaseSteps(ListModelMixin, RetrieveModelMixin, WorkflowViewSet):
    """The steps that a case and each of its reports offer alike."""

    def step(self, body: type[Input], service: Callable[..., Case], pk: str) -> Response:
        return self.perform(body, service, case_id=pk)

    @extend_schema(request=inputs.Assignment)
    @action(["post"], detail=True)
    def assign(self, request: Request, pk: str) -> Response:
        """Take the case, or hand it on."""
        return self.step(inputs.Assignment, cases.assign, pk)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def release(self, request: Request, pk: str) -> Response:
        """Give the case back to the queue."""
        return self.step(inputs.NoFields, cases.release, pk)

    @extend_schema(request=inputs.Escalation)
    @action(["post"], detail=True)
    def escalate(self, request: Request, pk: str) -> Response:
        """Ask for a second opinion."""
        return self.step(inputs.Escalation, cases.escalate, pk)

    @extend_schema(request=inputs.CaseDecision)
    @action(["post"], detail=True)
    def resolve(self, request: Request, pk: str) -> Response:
        """Decide the case, and with it all of its reports."""
        return self.step(inputs.CaseDecision, self._resolve, pk)

    def _resolve(self, **decision: Any) -> Case:
        for measure in decision.get("measures", ()):
            access.require(self.principal, permissions.for_measure(measure))
        return cases.resolve(**decision)


class Reports(CaseSteps):
    queryset = Report.objects.all()
    serializer_class = serializers.ReportSerializer
    filterset_fields = ("status", "target_type", "target_id", "reporter_id", "case_id")
    requires = STEPS | {
        "create": permissions.FILE_REPORT,
        "list": "moderation.view_report",
        "retrieve": "moderation.view_report",
    }

    @extend_schema(request=inputs.NewReport)
    def create(self, request: Request) -> Response:
        """File a member's report. If they have an open one on the target, the answer is that one."""
        return self.perform(inputs.NewReport, reports.file_report, status=201)

    def step(self, body: type[Input], service: Callable[..., Case], pk: str) -> Response:
        def on_its_case(**given: Any) -> Report:
            service(case_id=cases.case_of(pk), **given)
            return entities.get(Report, pk)

        return self.perform(body, on_its_case)


class CaseFilter(filters.FilterSet):
    status = filters.ChoiceFilter(choices=Case.Status.choices, method="with_status")

    class Meta:
        model = Case
        fields = ("target_type", "target_id", "user_id", "assigned_moderator_user_id", "escalated")

    def with_status(self, found: Any, name: str, status: str) -> Any:
        # The second condition is the one that the queue's indexes know.
        return found.filter(status=status, resolved_at__isnull=status != Case.Status.RESOLVED)


class Cases(CaseSteps):
    """With `status` open or assigned, the list is in the queue's order. Otherwise the newest comes first."""

    queryset = Case.objects.all()
    serializer_class = serializers.CaseSerializer
    filterset_class = CaseFilter
    requires = STEPS | {"take_next": WORK_CASES, "list": READ_CASES, "retrieve": READ_CASES}

    @property
    def ordering(self) -> tuple[str, ...]:
        queued = self.request.query_params.get("status") in (Case.Status.OPEN, Case.Status.ASSIGNED)
        return ("queued_at", "id") if queued else ("-id",)

    @extend_schema(request=None)
    @action(["post"], detail=False, url_path="next")
    def take_next(self, request: Request) -> Response:
        """Take the top unclaimed case. 404 if none is waiting."""
        return self.perform(inputs.NoFields, _next_case)


class Notes(ListModelMixin, WorkflowViewSet):
    """A case's internal notes."""

    queryset = Note.objects.all()
    serializer_class = serializers.CaseNoteSerializer
    requires = {"create": WORK_CASES, "list": "moderation.view_note"}

    def filter_queryset(self, queryset: Any) -> Any:
        return queryset.filter(case_id=entities.get(Case, self.kwargs["id"]).id)

    @extend_schema(request=inputs.NewNote)
    def create(self, request: Request, id: str) -> Response:
        return self.perform(inputs.NewNote, cases.add_note, status=201, case_id=id)


class MutedReporters(ListModelMixin, WorkflowViewSet):
    """Members whose reports are kept but open no case."""

    queryset = Reporter.objects.all()
    serializer_class = serializers.MutedReporterSerializer
    lookup_value_regex = r"[\s\S]+"
    requires = {"create": WORK_CASES, "unmute": WORK_CASES, "list": "moderation.view_reporter"}

    def filter_queryset(self, queryset: Any) -> Any:
        return queryset.filter(muted=True)

    @extend_schema(request=inputs.NewMute)
    def create(self, request: Request) -> Response:
        return self.perform(inputs.NewMute, reports.mute, status=201)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def unmute(self, request: Request, pk: str) -> Response:
        return self.perform(inputs.NoFields, reports.unmute, user_id=pk)


def _next_case() -> Case:
    if (case := cases.take_next()) is None:
        raise NotFound("No case is waiting.")
    return case
