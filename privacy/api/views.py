from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpResponseBase
from django.utils import timezone
from django_filters import rest_framework as filters
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from ledger import entities, retention
from ledger.aggregates import Aggregate
from ledger.api.inputs import Input
from ledger.api.views import WorkflowViewSet
from ledger.formats.ids import checked_id
from privacy import permissions
from privacy.api import downloads, serializers
from privacy.deletions import previews
from privacy.models import Deletion, Export, Hold, Policy
from privacy.services import deletions, exports, holds, policies


class DeletionFilters(filters.FilterSet):
    overdue = filters.BooleanFilter(method="by_deadline")

    class Meta:
        model = Deletion
        fields = ("status", "resource_type", "resource_id")

    def by_deadline(self, rows: QuerySet[Deletion], name: str, overdue: bool) -> QuerySet[Deletion]:
        late = Q(ended_at=None, due_at__lt=timezone.now())
        return rows.filter(late if overdue else ~late)


class HoldFilters(filters.FilterSet):
    status = filters.ChoiceFilter(
        choices=[(status, status) for status in Hold.STATUSES],
        method=lambda rows, name, status: rows.filter(Hold.having_status(status)),
    )

    class Meta:
        model = Hold
        fields = ("resource_type", "resource_id")


class ExportFilters(filters.FilterSet):
    user_id = filters.CharFilter("resource_id")
    status = filters.ChoiceFilter(choices=Export.Status.choices, method="by_status_now")

    def by_status_now(self, rows: QuerySet[Export], name: str, status: str) -> QuerySet[Export]:
        lapsed = Q(status=Export.Status.COMPLETED, expires_at__lte=timezone.now())
        return rows.filter(Q(status=status) | lapsed if status == Export.Status.EXPIRED else Q(status=status) & ~lapsed)


class PrivacyViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkflowViewSet):
    ordering = ("-created_at", "-id")

    def get_object(self) -> Any:
        model: type[Aggregate] = self.get_queryset().model
        return entities.get(model, checked_id(self.kwargs["pk"], "id"))


class Deletions(PrivacyViewSet):
    queryset = Deletion.objects.all()
    serializer_class = serializers.DeletionSerializer
    filterset_class = DeletionFilters
    requires = {
        **dict.fromkeys(("list", "retrieve", "certificate"), permissions.VIEW_DELETIONS),
        **dict.fromkeys(("approve", "reject", "extend"), permissions.DECIDE_DELETION),
        "create": permissions.REQUEST_DELETION,
        "preview": permissions.VIEW_HOLDS,
    }

    def get_serializer(self, *args: Any, **kwargs: Any) -> Any:
        reasons = deletions.reasons_for(self.principal, args[0] if kwargs.get("many") else args)
        return super().get_serializer(*args, **kwargs | {"context": {"reasons": reasons}})

    @extend_schema(request=serializers.DeletionInput, responses={201: serializers.DeletionSerializer})
    def create(self, request: Request) -> Response:
        """File a request. If the resource has an open one, the answer is that one, with status 200."""
        return self.perform(serializers.DeletionInput, deletions.request_by, status=201, principal=self.principal)

    @extend_schema(request=serializers.DeletionApprovalInput)
    @action(detail=True, methods=["post"])
    def approve(self, request: Request, pk: str) -> Response:
        """Start the erasure. Whoever asked cannot approve."""
        return self.perform(serializers.DeletionApprovalInput, deletions.approve, request_id=self.get_object().id)

    @extend_schema(request=serializers.PrivacyReasonInput)
    @action(detail=True, methods=["post"])
    def reject(self, request: Request, pk: str) -> Response:
        return self.perform(serializers.PrivacyReasonInput, deletions.reject, request_id=self.get_object().id)

    @extend_schema(request=serializers.PrivacyReasonInput)
    @action(detail=True, methods=["post"])
    def extend(self, request: Request, pk: str) -> Response:
        """Add two months to the deadline, once."""
        return self.perform(serializers.PrivacyReasonInput, deletions.extend, request_id=self.get_object().id)

    @extend_schema(responses=serializers.DeletionPreview)
    @action(detail=True)
    def preview(self, request: Request, pk: str) -> Response:
        """What would go now, and what holds would keep."""
        return Response(serializers.DeletionPreview(previews.preview(self.get_object())).data)

    @extend_schema(responses=serializers.ErasureCertificate)
    @action(detail=True)
    def certificate(self, request: Request, pk: str) -> HttpResponseBase:
        """The signed certificate of a completed erasure."""
        return downloads.certificate_response(self.get_object().id)


class Holds(PrivacyViewSet):
    queryset = Hold.objects.all()
    serializer_class = serializers.HoldSerializer
    filterset_class = HoldFilters
    requires = {
        **dict.fromkeys(("list", "retrieve"), permissions.VIEW_HOLDS),
        **dict.fromkeys(("create", "release"), permissions.MANAGE_HOLDS),
    }

    @extend_schema(request=serializers.HoldInput, responses={201: serializers.HoldSerializer})
    def create(self, request: Request) -> Response:
        return self.perform(serializers.HoldInput, holds.place_hold, status=201)

    @extend_schema(request=serializers.PrivacyReasonInput)
    @action(detail=True, methods=["post"])
    def release(self, request: Request, pk: str) -> Response:
        return self.perform(serializers.PrivacyReasonInput, holds.release, hold_id=self.get_object().id)


class Exports(PrivacyViewSet):
    queryset = Export.objects.all()
    serializer_class = serializers.MemberExportSerializer
    filterset_class = ExportFilters
    requires = {
        **dict.fromkeys(("list", "retrieve"), permissions.VIEW_EXPORTS),
        "create": permissions.REQUEST_EXPORT,
        "download": permissions.DOWNLOAD_EXPORT,
    }

    @extend_schema(request=serializers.MemberExportInput, responses={202: serializers.MemberExportSerializer})
    def create(self, request: Request) -> Response:
        return self.perform(serializers.MemberExportInput, exports.request_export, status=202)

    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    @action(detail=True)
    def download(self, request: Request, pk: str) -> HttpResponseBase:
        """The ZIP, for seven days. Each download is recorded."""
        return downloads.export_response(self.get_object().id)


class Policies(PrivacyViewSet):
    queryset = Policy.objects.all()
    serializer_class = serializers.PolicySerializer
    requires = {
        **dict.fromkeys(("list", "retrieve", "subjects", "preview"), permissions.VIEW_POLICIES),
        **dict.fromkeys(("create", "activate", "stop"), permissions.MANAGE_POLICIES),
    }

    @extend_schema(request=serializers.PolicyInput, responses={201: serializers.PolicySerializer})
    def create(self, request: Request) -> Response:
        """Draft a subject's policy, in place of any that it had. Its id is the subject."""
        return self.perform(serializers.PolicyInput, policies.draft, status=201)

    @extend_schema(responses=serializers.PolicySubjects)
    @action(detail=False)
    def subjects(self, request: Request) -> Response:
        return Response({"subjects": {name: subject.label for name, subject in retention.policy_subjects.items()}})

    @extend_schema(responses=serializers.PolicyPreview)
    @action(detail=True)
    def preview(self, request: Request, pk: str) -> Response:
        """How much the policy would erase now."""
        sees_holds = self.principal.has_perm(permissions.VIEW_HOLDS)
        preview = policies.preview(self.get_object(), sees_holds=sees_holds)
        return Response(
            preview._asdict()
            if sees_holds
            else {"due": preview.due, "disputed": preview.disputed, "more": preview.more}
        )

    @extend_schema(request=serializers.PolicyActivationInput)
    @action(detail=True, methods=["post"])
    def activate(self, request: Request, pk: str) -> Response:
        return self.perform(serializers.PolicyActivationInput, policies.activate, subject=self.get_object().id)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def stop(self, request: Request, pk: str) -> Response:
        return self.perform(Input, policies.stop, subject=self.get_object().id)
