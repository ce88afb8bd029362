"""`subscriptions/` and `dead-letters/`."""

from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from ledger.api import idempotency
from ledger.api.views import WorkflowViewSet, routes
from ledger.delivery import acts, services, standing
from ledger.delivery.events import MANAGE, VIEW
from ledger.delivery.models import KINDS, Delivery, Subscriber

ABOUT_THE_EVENT = ("event_id", "event_type", "aggregate_type", "aggregate_id", "aggregate_version")


class SubscriptionSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    kind = serializers.CharField(help_text="webhook, nats, kafka or handler.")
    status = serializers.CharField(help_text="active or paused.")
    url = serializers.CharField(allow_null=True, help_text="Only its scheme, host and port, unless you manage it.")
    credentials = serializers.ListField(
        child=serializers.CharField(), help_text="Which of a stream's credentials are set, if you manage it."
    )
    event_types = serializers.ListField(child=serializers.CharField())
    warnings = serializers.ListField(child=serializers.CharField(), help_text="Of types that bring it nothing.")
    personal = serializers.BooleanField(help_text=acts.PERSONAL)
    secret = serializers.CharField(required=False, help_text="Only in the answer that made it.")
    position = serializers.IntegerField(help_text="Where its cursor is in the log.")
    missed_from = serializers.IntegerField(
        required=False, allow_null=True, help_text="After an edit: where to rewind to, for the added types' events."
    )
    lag = serializers.IntegerField(help_text=f"Events that it has yet to get, counted up to {standing.COUNTED:,}.")
    lag_seconds = serializers.FloatField()
    retrying = serializers.IntegerField()
    dead_letters = serializers.IntegerField()
    delivered = serializers.IntegerField()
    failures = serializers.IntegerField()
    last_error = serializers.CharField(allow_blank=True)
    last_failed_at = serializers.DateTimeField(allow_null=True)
    last_delivered_at = serializers.DateTimeField(allow_null=True)
    created_at = serializers.DateTimeField()

    def to_representation(self, instance: Subscriber) -> dict[str, Any]:
        (found,) = standing.standings([instance])
        return super().to_representation(
            vars(instance)
            | found._asdict()
            | {
                "kind": instance.kind,
                "status": "paused" if instance.paused else "active",
                "url": standing.url_for(self.context["request"].user, instance),
                "credentials": standing.broker_for(self.context["request"].user, instance).get("credentials", []),
                "event_types": standing.event_types_of(instance),
                "warnings": [f"{pattern} {why}" for pattern, why in standing.unmatched_types(instance).items()],
            }
        )


class WebhookTestSerializer(serializers.Serializer[Any]):
    delivered = serializers.BooleanField()
    error = serializers.CharField(allow_null=True)


class DeadLetterSerializer(serializers.ModelSerializer[Delivery]):
    """What names the event is null if neither you nor the platform may read that event."""

    subscription_id = serializers.CharField(source="subscriber_id")
    status = serializers.CharField(help_text="dead; later retrying, delivered or skipped.")
    last_error = serializers.CharField(source="error")

    class Meta:
        model = Delivery
        fields = ("id", "subscription_id", "status", "position", *ABOUT_THE_EVENT, "attempts", "last_error", "dead_at")
        extra_kwargs = {name: {"allow_null": True} for name in ABOUT_THE_EVENT}

    def to_representation(self, instance: Delivery) -> dict[str, Any]:
        hidden = () if standing.may_see_event(self.context["request"].user, instance) else ABOUT_THE_EVENT
        return super().to_representation(instance) | dict.fromkeys(hidden)


class SubscriptionFilter(django_filters.FilterSet):
    kind = django_filters.ChoiceFilter(choices=[(kind, kind) for kind in KINDS], method="of_kind")

    def of_kind(self, queryset: QuerySet[Subscriber], name: str, value: str) -> QuerySet[Subscriber]:
        if value == "handler":
            return queryset.filter(destination="")
        return queryset.filter(destination__startswith="http" if value == "webhook" else value)


class Subscriptions(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkflowViewSet):
    """Webhooks and streams. `?kind=handler` lists the Python handlers instead, whose ids are their names."""

    queryset = Subscriber.objects.all()
    serializer_class = SubscriptionSerializer
    filterset_class = SubscriptionFilter
    requires = {"list": VIEW, "retrieve": VIEW, "destroy": MANAGE, "test": MANAGE}
    acts = (acts.ADD, acts.EDIT, acts.PAUSE, acts.RESUME, acts.REWIND, acts.RETRY_ALL, acts.ROTATE_SECRET)

    def get_queryset(self) -> QuerySet[Subscriber]:
        if self.action == "list" and not self.request.query_params.get("kind"):
            return standing.subscribers().filter(event_types__isnull=False)
        return standing.subscribers()

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete a webhook or a stream, with its secrets and its undelivered messages."""
        services.delete_subscription(subscriber_id=self.get_object().id)
        return Response(status=204)

    @extend_schema(request=None, responses=WebhookTestSerializer)
    @action(detail=True, methods=["post"])
    def test(self, request: Request, pk: str) -> Response:
        """Send an `outbox.test_sent` message, and wait for the receiver's answer."""
        subscription = self.get_object()
        recorded, _ = idempotency.once(
            request, lambda: services.record_test(subscriber_id=subscription.id), public=None
        )
        # With an idempotency key, 0.1.0 stored the whole answer, and not the event's id.
        if isinstance(recorded, dict):
            return Response(recorded)
        error = services.send_test(event_id=recorded)
        return Response({"delivered": error is None, "error": error})


class DeadLetterFilter(django_filters.FilterSet):
    subscription_id = django_filters.CharFilter("subscriber_id")


class DeadLetters(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkflowViewSet):
    """Messages whose last attempt failed. One that was retried or skipped leaves the list, and keeps its path."""

    queryset = Delivery.objects.all()
    serializer_class = DeadLetterSerializer
    filterset_class = DeadLetterFilter
    requires = {"list": VIEW, "retrieve": VIEW}
    acts = acts.ON_A_DEAD_LETTER

    def get_queryset(self) -> QuerySet[Delivery]:
        return standing.dead_letters() if self.action == "list" else Delivery.objects.filter(dead_at__isnull=False)


urlpatterns = routes(subscriptions=Subscriptions, dead_letters=DeadLetters)
