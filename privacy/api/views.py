from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpResponseBase
from django.utils import timezone
from django_filters import rest_framework as filters
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from ledger import retention
from ledger.api.views import AggregateViewSet
from ledger.proofs import commitments
from privacy import acts, permissions
from privacy.api import downloads, serializers
from privacy.deletions import certificates, previews
from privacy.models import Deletion, Export, Hold, Policy
from privacy.services import deletions, policies


class DeletionFilters(filters.FilterSet):
    open = filters.BooleanFilter("ended_at", "isnull", help_text="Whether it has yet to be completed or rejected.")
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


class PrivacyViewSet(AggregateViewSet):
    ordering: tuple[str, ...] = ("-created_at", "-id")


class Deletions(PrivacyViewSet):
    """A list of only open requests is in order of due date. Any other starts with the newest."""

    queryset = Deletion.objects.all()
    serializer_class = serializers.DeletionSerializer
    filterset_class = DeletionFilters
    requires = dict.fromkeys(("certificate", "proof"), permissions.VIEW_DELETIONS) | {"preview": permissions.VIEW_HOLDS}
    acts = (acts.REQUEST_DELETION, acts.APPROVE, acts.REJECT, acts.EXTEND)

    def filter_queryset(self, queryset: Any) -> Any:
        asked = DeletionFilters(self.request.query_params).form
        if asked["open"].data or asked["overdue"].data or asked["status"].data in ("pending", "approved", "held"):
            self.ordering = ("due_at", "id")
        return super().filter_queryset(queryset)

    def get_serializer(self, *args: Any, **kwargs: Any) -> Any:
        reasons = deletions.reasons_for(self.principal, args[0] if kwargs.get("many") else args)
        return super().get_serializer(*args, **kwargs | {"context": {"reasons": reasons}})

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

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(detail=True)
    def proof(self, request: Request, pk: str) -> HttpResponseBase:
        """The member's proof of a completed erasure, for `modledger verify --proof`."""
        return commitments.download(certificates.provable(self.get_object().id))


class Holds(PrivacyViewSet):
    queryset = Hold.objects.all()
    serializer_class = serializers.HoldSerializer
    filterset_class = HoldFilters
    acts = (acts.PLACE_HOLD, acts.RELEASE_HOLD)


class Exports(PrivacyViewSet):
    queryset = Export.objects.all()
    serializer_class = serializers.MemberExportSerializer
    filterset_class = ExportFilters
    requires = {"download": permissions.DOWNLOAD_EXPORT}
    acts = (acts.REQUEST_EXPORT,)

    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    @action(detail=True)
    def download(self, request: Request, pk: str) -> HttpResponseBase:
        """The ZIP, for seven days. Each download is recorded."""
        return downloads.export_response(self.get_object().id, self.principal)


class Policies(PrivacyViewSet):
    queryset = Policy.objects.all()
    serializer_class = serializers.PolicySerializer
    requires = dict.fromkeys(("subjects", "preview"), permissions.VIEW_POLICIES)
    acts = (acts.DRAFT_POLICY, acts.ACTIVATE_POLICY, acts.STOP_POLICY)

    @extend_schema(responses=serializers.PolicySubjects)
    @action(detail=False)
    def subjects(self, request: Request) -> Response:
        return Response({"subjects": {name: subject.label for name, subject in retention.policy_subjects.items()}})

    @extend_schema(responses=serializers.PolicyPreview)
    @action(detail=True)
    def preview(self, request: Request, pk: str) -> Response:
        """What the policy would erase now, by its `draft_days` if it has them."""
        policy, sees_holds = self.get_object(), self.principal.has_perm(permissions.VIEW_HOLDS)
        preview = policies.preview(policy, sees_holds=sees_holds)
        due = [item.id for item in preview.having("due")]
        answer = {
            "due": len(due),
            "disputed": len(preview.having("disputed")),
            "more": preview.more,
            "items": [{"id": item.id, "verdict": item.verdict} for item in preview.items],
            "exports": preview.exports,
            "scope": policies.subject_of(policy).scope,
        }
        return Response(answer | ({"held": len(preview.having("held")), "examples": due[:10]} if sees_holds else {}))
