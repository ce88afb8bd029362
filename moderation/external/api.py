"""`external-decisions/`."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from msgspec.structs import asdict
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response

from ledger import entities, registry
from ledger.acts import Act
from ledger.acts.inputs import OPTIONAL, ChoiceField, IdField, Input, MemberIdField, MomentField, PersonalText
from ledger.api.pagination import page_limit
from ledger.api.views import WorkflowViewSet, routes
from ledger.errors import NotFound
from ledger.formats.ids import checked_id
from moderation import events, permissions
from moderation.api.decisions import id_cursor, next_link
from moderation.external import services
from moderation.external.decisions import ACTIONS, CHARACTERS, ExternalDecision
from moderation.models import Action, Suspension
from moderation.models.decisions import EXTERNAL
from moderation.queries import standing, targets

FILTERS = ("external_id", "user_id", "target_id")


class NewExternalDecision(Input):
    external_id = IdField(help_text="The platform's own id for the decision. A repeat adds nothing.")
    action = s.CharField(help_text=f"One of: {', '.join(ACTIONS)}.")
    target_type = ChoiceField(targets.NOUNS)
    target_id = IdField(help_text="The ledger need not know it.")
    decided_at = MomentField()
    ends_at = MomentField(help_text="When a suspension ends; never by default.", **OPTIONAL)
    decided_by = PersonalText(max_length=CHARACTERS["decided_by"], allow_blank=True, **OPTIONAL)
    reason = PersonalText(max_length=CHARACTERS["reason"], allow_blank=True, **OPTIONAL)
    rule = s.CharField(
        max_length=CHARACTERS["rule"], allow_blank=True, help_text="A label, which is never erased.", **OPTIONAL
    )
    user_id = MemberIdField(help_text="Whom it concerns; the target's author by default.", **OPTIONAL)


class ExternalDecisionSerializer(s.Serializer[Any]):
    id = s.CharField()
    decision_type = s.CharField(help_text="`moderation_action` or `suspension`.")
    external_id = s.CharField()
    action = s.CharField()
    target_type = s.CharField()
    target_id = s.CharField()
    user_id = s.CharField(allow_null=True)
    decided_at = s.DateTimeField()
    ends_at = s.DateTimeField(allow_null=True)
    decided_by = s.CharField(allow_null=True)
    reason = s.CharField(allow_null=True)
    rule = s.CharField(allow_null=True)
    status = s.CharField(help_text="One of: active, lifted, reversed, expired, revoked.")
    lifted_at = s.DateTimeField(allow_null=True)

    def to_representation(self, state: Action | Suspension) -> dict[str, Any]:
        status, ended_at = standing.of([state])[state.id]
        now = {"id": state.id, "decision_type": state.aggregate_type, "status": status, "lifted_at": ended_at}
        return super().to_representation(asdict(ExternalDecision.of(state)) | now)


RECORD = Act(
    "record",
    "Record a decision that was taken elsewhere",
    permissions.RECORD_EXTERNAL,
    services.record_decision,
    NewExternalDecision,
    status=201,
    explanation="It counts like one of ours, but opens no appeal and is never sent back to be enforced.",
)


class ExternalDecisions(WorkflowViewSet):
    """What was decided elsewhere, the latest decision first."""

    queryset = Action.objects.none()
    serializer_class = ExternalDecisionSerializer
    requires = dict.fromkeys(("list", "retrieve"), registry.read_permission(events.ACTION))
    acts = (RECORD,)

    @extend_schema(parameters=[OpenApiParameter(name, str) for name in FILTERS])
    def list(self, request: Request) -> Response:
        limit, cursor = page_limit(request), id_cursor(request)
        wanted: dict[str, Any] = {
            name: checked_id(request.query_params[name], name) for name in FILTERS if name in request.query_params
        }
        if "external_id" in wanted:
            wanted["id__in"] = [one.id for one in services.recorded([wanted.pop("external_id")])]
        if cursor:
            wanted["id__lt"] = cursor
        actions, suspensions = standing.actions(), Suspension.objects.all()
        if target_id := wanted.pop("target_id", None):
            actions, suspensions = actions.filter(target_id=target_id), suspensions.filter(user_id=target_id)
        tables = [actions, *([suspensions] if self._reads(events.SUSPENSION) else [])]
        found = [one for rows in tables for one in rows.filter(EXTERNAL, **wanted).order_by("-id")[: limit + 1]]
        found.sort(key=lambda one: one.id, reverse=True)
        results = self.get_serializer(found[:limit], many=True).data
        return Response({"results": results, "next": next_link(request, found, limit)})

    @extend_schema(parameters=[OpenApiParameter("id", str, OpenApiParameter.PATH)])
    def retrieve(self, request: Request, pk: str) -> Response:
        if not ((found := self._again(pk)) and found.external_id and self._reads(found.aggregate_type)):
            raise NotFound("There is no such external decision.")
        return Response(self.get_serializer(found).data)

    def _again(self, key: str) -> Any:
        return entities.find(Action, key) or entities.find(Suspension, key)

    def _reads(self, aggregate_type: str) -> bool:
        return self.principal.has_perm(registry.read_permission(aggregate_type))


urlpatterns = routes(external_decisions=ExternalDecisions)
