"""`actions/`, `bulk-actions/`, `suspensions/`, `rules/`, `statements/` and `appeals/`."""

from typing import Any

from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from ledger import entities
from ledger.api.filters import BOUNDS, moment
from ledger.api.pagination import page_limit
from ledger.api.views import AggregateViewSet, WorkflowViewSet
from ledger.errors import Invalid, NotFound
from ledger.formats.ids import as_uuid, checked_id
from ledger.identity import merges
from moderation import acts, permissions
from moderation.api import serializers
from moderation.inputs import BulkSelection
from moderation.member_pages.serializers import with_pages
from moderation.models import Action, Appeal, Batch, Rule, Suspension
from moderation.queries import standing, statements
from moderation.services import bulk, rules


class Actions(AggregateViewSet):
    queryset = standing.actions()
    serializer_class = serializers.ActionSerializer
    filterset_fields = ("action", "status", "target_type", "target_id", "user_id", "case_id", "batch_id")
    acts = (acts.TAKE_ACTION, acts.REVERSE)


class BulkActions(AggregateViewSet):
    queryset = Batch.objects.all()
    serializer_class = serializers.BulkActionSerializer
    requires = {"preview": permissions.ACT}
    acts = (acts.APPLY_TO_MANY, acts.REVERSE_ALL)

    def get_serializer_class(self) -> Any:
        return serializers.BulkActionSummarySerializer if self.action == "list" else serializers.BulkActionSerializer

    @extend_schema(request=BulkSelection, responses=serializers.BulkPreview)
    @action(["post"], detail=False)
    def preview(self, request: Request) -> Response:
        """Say what a bulk action would do, and record nothing."""
        selection = BulkSelection(data=request.data)
        selection.is_valid(raise_exception=True)
        affected, skipped = bulk.preview(**selection.validated_data)
        ready = [{"target_id": target.id, "status": "ready"} for target in affected]
        return Response({"count": len(affected), "items": ready + serializers.skipped_items(skipped)})


class SpamRemovals(WorkflowViewSet):
    queryset = Batch.objects.all()
    serializer_class = serializers.BulkActionSerializer
    acts = (acts.REMOVE_SPAM,)


class SuspensionFilter(filters.FilterSet):
    status = filters.ChoiceFilter(choices=Suspension.Status.choices, method="with_status")
    user_id = filters.CharFilter(method="of_person", help_text="It follows merges.")

    class Meta:
        model = Suspension
        fields = ("case_id",)

    def of_person(self, found: Any, name: str, member_id: str) -> Any:
        # A platform asks this before it lets a member back in.
        entities.restore_where(Suspension.of_member, accounts := merges.accounts(member_id))
        return found.filter(user_id__in=accounts)

    def with_status(self, found: Any, name: str, status: str) -> Any:
        return standing.suspensions(status, found)


class Suspensions(AggregateViewSet):
    queryset = Suspension.objects.all()
    serializer_class = serializers.SuspensionSerializer
    filterset_class = SuspensionFilter
    acts = (acts.SUSPEND, acts.REVOKE)


class Rules(AggregateViewSet):
    queryset = Rule.objects.all()
    serializer_class = serializers.RuleSerializer
    acts = (acts.SAVE_RULE, acts.RETIRE_RULE)

    def get_object(self) -> Rule:
        return rules.GENERAL if self.kwargs["pk"] == rules.GENERAL.id else super().get_object()

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """The rules in force, on one page."""
        return Response({"results": self.get_serializer(rules.in_force(), many=True).data, "next": None})


def id_cursor(request: Request) -> str | None:
    """For a list that merges actions and suspensions: the last id of the page before."""
    cursor = request.query_params.get("cursor")
    if cursor is not None and as_uuid(cursor) != cursor:
        raise Invalid("Is not a cursor from a `next` link.", field="cursor")
    return cursor


def next_link(request: Request, found: list[Action | Suspension], limit: int) -> str | None:
    return replace_query_param(request.build_absolute_uri(), "cursor", found[limit - 1].id) if found[limit:] else None


class Statements(WorkflowViewSet):
    """Statements of reasons, the newest first. Each may be shown to its member as it is."""

    queryset = Action.objects.none()
    serializer_class = serializers.Statement
    requires = dict.fromkeys(("list", "retrieve"), permissions.READ_STATEMENTS)

    @extend_schema(
        parameters=[
            OpenApiParameter("user_id", str),
            *(OpenApiParameter(f"valid_from_{side}", str, description=says) for side, (_, says) in BOUNDS.items()),
        ]
    )
    def list(self, request: Request) -> Response:
        limit, user_id, cursor = page_limit(request), request.query_params.get("user_id"), id_cursor(request)
        whose = None if user_id is None else checked_id(user_id, "user_id")
        period = {
            f"{column}__{lookup}": moment(request.query_params[name], name)
            for shown, column in (("valid_from", "created_at"), ("valid_to", "valid_to"))
            for side, (lookup, _) in BOUNDS.items()
            if (name := f"{shown}_{side}") in request.query_params
        }
        found = statements.latest(whose, limit=limit + 1, before=cursor, external_id=None, **period)
        return Response({"results": with_pages(request, found[:limit]), "next": next_link(request, found, limit)})

    @extend_schema(parameters=[OpenApiParameter("id", str, OpenApiParameter.PATH)])
    def retrieve(self, request: Request, pk: str) -> Response:
        if (decision := statements.find(pk)) is None:
            raise NotFound("There is no such statement.")
        return Response(with_pages(request, [decision])[0])


class Appeals(AggregateViewSet):
    queryset = Appeal.objects.all()
    serializer_class = serializers.AppealSerializer
    filterset_fields = ("status", "decision_id", "appellant_id")
    acts = (acts.FILE_APPEAL, acts.DECIDE_APPEAL)
