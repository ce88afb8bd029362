"""`reports/`, `cases/`, `orders/`, `trusted-flaggers/` and `muted-reporters/`."""

from dataclasses import replace
from typing import Any

from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from ledger import entities
from ledger.acts import Act
from ledger.acts.inputs import Input
from ledger.api.views import AggregateViewSet, WorkflowViewSet
from ledger.errors import NotFound
from ledger.runtime import context
from moderation import acts, authority_acts
from moderation.api import serializers
from moderation.models import Case, Note, Order, Report, Reporter, TrustedFlagger
from moderation.permissions import WORK_CASES
from moderation.queries import queue
from moderation.services import cases, claims

STEPS = (acts.ASSIGN, acts.RELEASE, acts.ESCALATE, acts.RESOLVE)


def _on_a_report(step: Act) -> Act:
    """A step on a report is a step on its whole case."""

    def service(*, report_id: str, **given: Any) -> Report:
        step.service(case_id=cases.case_of(report_id), **given)
        return entities.get(Report, report_id)

    return replace(step, service=service, subject="report_id")


class Reports(AggregateViewSet):
    queryset = Report.objects.all()
    serializer_class = serializers.ReportSerializer
    filterset_fields = ("status", "target_type", "target_id", "target_kind", "reporter_id", "case_id")
    acts = (acts.FILE_REPORT, *map(_on_a_report, STEPS))


class CaseFilter(filters.FilterSet):
    status = filters.ChoiceFilter(choices=Case.Status.choices, method="with_status")
    category_id = filters.CharFilter(method="in_category")

    class Meta:
        model = Case
        fields = ("target_type", "target_id", "target_kind", "user_id", "assigned_moderator_user_id", "escalated")

    def in_category(self, found: Any, name: str, category_id: str) -> Any:
        return queue.in_category(found, category_id)

    def with_status(self, found: Any, name: str, status: str) -> Any:
        # The condition on `resolved_at` is redundant, but lets PostgreSQL use the queue's partial indexes.
        return found.filter(status=status, resolved_at__isnull=status != Case.Status.RESOLVED)


class Cases(AggregateViewSet):
    """With `status` open or assigned, the list is in the queue's order. Otherwise the newest comes first."""

    queryset = Case.objects.all()
    serializer_class = serializers.CaseSerializer
    filterset_class = CaseFilter
    requires = {"take_next": WORK_CASES}
    acts = STEPS

    @property
    def ordering(self) -> tuple[str, ...]:
        queued = self.request.query_params.get("status") in (Case.Status.OPEN, Case.Status.ASSIGNED)
        return ("queued_at", "id") if queued else ("-id",)

    @extend_schema(request=None)
    @action(["post"], detail=False, url_path="next")
    def take_next(self, request: Request) -> Response:
        """Take the top unclaimed case. 404 if none is waiting."""
        return self.perform(Input, _next_case)


class Notes(ListModelMixin, WorkflowViewSet):
    """A case's internal notes."""

    queryset = Note.objects.all()
    serializer_class = serializers.CaseNoteSerializer
    requires = {"list": "moderation.view_note"}
    acts = (acts.ADD_NOTE,)

    def filter_queryset(self, queryset: Any) -> Any:
        return queryset.filter(case_id=entities.get(Case, self.kwargs["id"]).id)


class MutedReporters(ListModelMixin, WorkflowViewSet):
    """Members whose reports are kept but open no case."""

    queryset = Reporter.objects.all()
    serializer_class = serializers.MutedReporterSerializer
    lookup_value_regex = r"[\s\S]+"
    requires = {"list": "moderation.view_reporter"}
    acts = (acts.MUTE, acts.UNMUTE)

    def filter_queryset(self, queryset: Any) -> Any:
        return queryset.filter(muted=True).exclude(valid_to__lte=context.now())


class OrderFilter(filters.FilterSet):
    status = filters.ChoiceFilter(choices=[(name, name) for name in ("open", "completed")], method="with_status")

    class Meta:
        model = Order
        fields = ("kind", "country", "target_type", "target_id", "case_id")

    def with_status(self, found: Any, name: str, status: str) -> Any:
        return found.filter(completed_at__isnull=status == "open")


class Orders(AggregateViewSet):
    """Authorities' orders."""

    queryset = Order.objects.all()
    serializer_class = serializers.OrderSerializer
    filterset_class = OrderFilter
    acts = (authority_acts.RECEIVE_ORDER, authority_acts.AMEND_ORDER, authority_acts.COMPLETE_ORDER)


class TrustedFlaggers(AggregateViewSet):
    queryset = TrustedFlagger.objects.all()
    serializer_class = serializers.TrustedFlaggerSerializer
    filterset_fields = ("user_id",)
    acts = (authority_acts.TRUST, authority_acts.REVOKE_TRUST)


def _next_case() -> Case:
    if (case := claims.take_next()) is None:
        raise NotFound("No case is waiting.")
    return case
