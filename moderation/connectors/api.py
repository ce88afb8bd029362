"""`connections/`, `enforcements/` and `anonymisations/`."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers as s

from ledger.api.views import AggregateViewSet, WorkflowViewSet, routes
from ledger.errors import NotFound
from ledger.jobs.models import Job
from moderation.api.serializers import Resource
from moderation.connectors import acts, health
from moderation.connectors.models import Connection, Enforcement


class BackfillSerializer(Resource):
    class Meta:
        model = Job
        fields = ("id", "kind", "status", "done", "total", "error", "created_at", "finished_at")


class ConnectionHealthSerializer(s.Serializer[Any]):
    trouble = s.CharField(source="link.trouble", allow_blank=True, help_text="Why the latest request failed.")
    last_event_at = s.DateTimeField(source="link.last_event_at", allow_null=True)
    last_webhook_at = s.DateTimeField(source="link.last_webhook_at", allow_null=True)
    lag_seconds = s.FloatField(help_text="Since a polling pass last reached its end.")
    backfill = BackfillSerializer(allow_null=True)
    failed_requests = s.IntegerField(source="link.failures")
    unsigned_webhooks = s.IntegerField(source="link.unsigned")
    skipped_records = s.IntegerField(source="link.skipped")
    pending_enforcements = s.IntegerField(source="pending")
    waiting_enforcements = s.IntegerField(source="waiting")


class ConnectionSerializer(Resource):
    name = s.CharField(source="id")
    webhook_path = s.CharField()
    webhook_secret = s.CharField(required=False, help_text="Only in the answer that made it.")
    ok = s.BooleanField(required=False, help_text="Only in the answer to a check.")
    problems = s.ListField(child=s.CharField(), required=False, help_text="Only in the answer to a check.")
    health = ConnectionHealthSerializer(allow_null=True)

    class Meta:
        model = Connection
        fields = "__all__"

    def to_representation(self, instance: Any) -> dict[str, Any]:
        instance.health = health.of(instance)
        if hasattr(instance, "problems"):
            instance.ok = not instance.problems
        return super().to_representation(instance)


class EnforcementSerializer(Resource):
    class Meta:
        model = Enforcement
        fields = "__all__"


@extend_schema_view(backfill=extend_schema(responses={202: BackfillSerializer}))
class Connections(AggregateViewSet):
    """Connected platforms. A connection's id is its name."""

    queryset = Connection.objects.exclude(status=Connection.Status.DELETED)
    serializer_class = ConnectionSerializer
    acts = (acts.ADD, acts.CHECK, acts.BACKFILL, acts.EDIT, acts.ROTATE_SECRET, acts.PAUSE, acts.RESUME, acts.DELETE)

    def get_queryset(self) -> Any:
        return Job.objects.all() if self.action == "backfill" else super().get_queryset()

    def get_serializer_class(self) -> Any:
        return BackfillSerializer if self.action == "backfill" else ConnectionSerializer

    def get_object(self) -> Connection:
        if (connection := super().get_object()).status == Connection.Status.DELETED:
            raise NotFound("The connection was deleted.")
        return connection


class Enforcements(AggregateViewSet):
    """What was asked of platforms. `?waiting=true` lists the failed and manual ones that wait for a person."""

    queryset = Enforcement.objects.all()
    serializer_class = EnforcementSerializer
    filterset_fields = ("status", "waiting", "connection", "decision_id", "target_type", "target_id")
    acts = acts.FOLLOW_UPS


class Anonymisations(WorkflowViewSet):
    queryset = Enforcement.objects.all()
    serializer_class = EnforcementSerializer
    acts = (acts.ANONYMISE_MEMBER,)


urlpatterns = routes(connections=Connections, enforcements=Enforcements, anonymisations=Anonymisations)
