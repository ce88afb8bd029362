"""`actions/`, `bulk-actions/`, `suspensions/`, `rules/`, `statements/` and `appeals/`."""

from typing import Any

from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from ledger import entities
from ledger.api.pagination import page_limit
from ledger.api.views import WorkflowViewSet
from ledger.errors import Invalid, NotFound
from ledger.formats.ids import as_uuid, checked_id
from moderation import permissions
from moderation.api import inputs, serializers
from moderation.models import Action, Appeal, Batch, Rule, Suspension
from moderation.queries import statements
from moderation.services import actions, appeals, bulk, rules, step_writer, suspensions


def reading(permission: str) -> dict[str, str]:
    return {"list": permission, "retrieve": permission}


class Decisions(ListModelMixin, RetrieveModelMixin, WorkflowViewSet):
    pass


class Actions(Decisions):
    queryset = Action.objects.all()
    serializer_class = serializers.ActionSerializer
    filterset_fields = ("action", "status", "target_type", "target_id", "user_id", "case_id", "batch_id")
    requires = reading("moderation.view_action") | {"create": permissions.ACT, "reverse": permissions.ACT}

    @extend_schema(request=inputs.NewAction)
    def create(self, request: Request) -> Response:
        return self.perform(inputs.NewAction, actions.take_action, status=201)

    @extend_schema(request=inputs.ModerationReason)
    @action(["post"], detail=True)
    def reverse(self, request: Request, pk: str) -> Response:
        """Undo the action's effect, unless another standing action still calls for it."""
        return self.perform(inputs.ModerationReason, actions.reverse_action, action_id=pk)


class BulkActions(Decisions):
    queryset = Batch.objects.all()
    requires = reading("moderation.view_batch") | dict.fromkeys(("create", "preview", "reverse"), permissions.ACT)

    def get_serializer_class(self) -> Any:
        return serializers.BulkActionSummarySerializer if self.action == "list" else serializers.BulkActionSerializer

    @extend_schema(request=inputs.NewBulkAction)
    def create(self, request: Request) -> Response:
        """Hiding also upholds the targets' open reports, unless their case is escalated or a colleague's."""
        may_close = self.principal.has_perm(permissions.WORK_CASES)
        return self.perform(inputs.NewBulkAction, bulk.apply, status=201, close_cases=may_close)

    @extend_schema(request=inputs.BulkSelection, responses=serializers.BulkPreview)
    @action(["post"], detail=False)
    def preview(self, request: Request) -> Response:
        """Say what a bulk action would do, and record nothing."""
        selection = inputs.BulkSelection(data=request.data)
        selection.is_valid(raise_exception=True)
        affected, skipped = bulk.preview(**selection.validated_data)
        ready = [{"target_id": target.id, "status": "ready"} for target in affected]
        return Response({"count": len(affected), "items": ready + serializers.skipped_items(skipped)})

    @extend_schema(request=inputs.ModerationReason)
    @action(["post"], detail=True)
    def reverse(self, request: Request, pk: str) -> Response:
        return self.perform(inputs.ModerationReason, bulk.reverse, batch_id=pk)


class SuspensionFilter(filters.FilterSet):
    status = filters.ChoiceFilter(choices=Suspension.Status.choices, method="with_status")

    class Meta:
        model = Suspension
        fields = ("user_id", "case_id")

    def with_status(self, found: Any, name: str, status: str) -> Any:
        return suspensions.with_status(found, status, step_writer.now())


class Suspensions(Decisions):
    queryset = Suspension.objects.all()
    serializer_class = serializers.SuspensionSerializer
    filterset_class = SuspensionFilter
    requires = reading("moderation.view_suspension") | {"create": permissions.SUSPEND, "revoke": permissions.SUSPEND}

    @extend_schema(request=inputs.NewSuspension)
    def create(self, request: Request) -> Response:
        return self.perform(inputs.NewSuspension, suspensions.suspend, status=201)

    @extend_schema(request=inputs.ModerationReason)
    @action(["post"], detail=True)
    def revoke(self, request: Request, pk: str) -> Response:
        return self.perform(inputs.ModerationReason, suspensions.revoke, suspension_id=pk)


class Rules(Decisions):
    queryset = Rule.objects.all()
    serializer_class = serializers.RuleSerializer
    requires = reading("moderation.view_rule") | {"create": permissions.KEEP_RULES, "retire": permissions.KEEP_RULES}

    def get_object(self) -> Rule:
        return rules.GENERAL if self.kwargs["pk"] == rules.GENERAL.id else super().get_object()

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """The rules in force, on one page."""
        return Response({"results": self.get_serializer(rules.in_force(), many=True).data, "next": None})

    @extend_schema(request=inputs.NewRule)
    def create(self, request: Request) -> Response:
        """Add a rule, or reword the one with this id. Earlier decisions keep the words that they cited."""
        return self.perform(inputs.NewRule, _save_rule, status=201)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def retire(self, request: Request, pk: str) -> Response:
        return self.perform(inputs.NoFields, rules.retire, rule_id=pk)


class Statements(WorkflowViewSet):
    """Statements of reasons, the newest first. Each may be shown to its member as it is."""

    queryset = Action.objects.none()
    serializer_class = serializers.Statement
    requires = reading(permissions.READ_STATEMENTS)

    @extend_schema(parameters=[OpenApiParameter("user_id", str)])
    def list(self, request: Request) -> Response:
        limit, user_id, cursor = page_limit(request), *map(request.query_params.get, ("user_id", "cursor"))
        if cursor is not None and as_uuid(cursor) != cursor:
            raise Invalid("Is not a cursor from a `next` link.", field="cursor")
        whose = None if user_id is None else checked_id(user_id, "user_id")
        found = statements.latest(whose, limit=limit + 1, before=cursor)
        more = (
            replace_query_param(request.build_absolute_uri(), "cursor", found[limit - 1].id) if found[limit:] else None
        )
        return Response({"results": statements.of(found[:limit]), "next": more})

    @extend_schema(parameters=[OpenApiParameter("id", str, OpenApiParameter.PATH)])
    def retrieve(self, request: Request, pk: str) -> Response:
        decision = entities.find(Action, pk) or entities.find(Suspension, pk)
        if decision is None or not statements.restricts(decision):
            raise NotFound("There is no such statement.")
        return Response(statements.of([decision])[0])


class Appeals(Decisions):
    queryset = Appeal.objects.all()
    serializer_class = serializers.AppealSerializer
    filterset_fields = ("status", "decision_id", "appellant_id")
    requires = reading("moderation.view_appeal") | {
        "create": permissions.FILE_APPEAL,
        "decide": permissions.DECIDE_APPEALS,
    }

    @extend_schema(request=inputs.NewAppeal)
    def create(self, request: Request) -> Response:
        return self.perform(inputs.NewAppeal, appeals.file_appeal, status=201)

    @extend_schema(request=inputs.AppealDecision)
    @action(["post"], detail=True)
    def decide(self, request: Request, pk: str) -> Response:
        """`upheld` lets the decision stand, and `overturned` undoes it."""
        return self.perform(inputs.AppealDecision, appeals.decide_appeal, appeal_id=pk)


def _save_rule(**fields: Any) -> Rule:
    rule = rules.save(**fields)
    rule.repeated = rule.version > 1  # type: ignore[attr-defined]
    return rule
