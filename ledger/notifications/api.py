"""`notifications/`."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from ledger.acts import Act
from ledger.acts.inputs import Input
from ledger.api.views import WorkflowViewSet, routes
from ledger.errors import Forbidden, Invalid, NotFound
from ledger.formats.ids import checked_id
from ledger.notifications import services
from ledger.notifications.models import Notification

STATUSES = ["unread", "read"]


class NotificationSerializer(serializers.ModelSerializer[Notification]):
    user_id = serializers.CharField(source="recipient_id")
    status = serializers.CharField(help_text="`unread` or `read`.")

    class Meta:
        model = Notification
        fields = (
            *("id", "status", "user_id", "kind", "target_type", "target_id"),
            *("parent_id", "actor_id", "created_at", "read_at"),
        )


class Notifications(mixins.ListModelMixin, WorkflowViewSet):
    requires = dict.fromkeys(("list", "retrieve"), services.READ_OWN)
    acts = (Act("read", "Mark as read", services.READ_OWN, services.mark_read, Input, "notification_id", True),)
    queryset = Notification.objects.filter(status__in=Notification.SHOWN)
    serializer_class = NotificationSerializer
    ordering = ("-created_at", "-id")

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        asked = self.request.query_params
        if "user_id" not in asked:
            raise Invalid("Is required.", field="user_id")
        recipient_id = checked_id(asked["user_id"], "user_id")
        if not services.may_read(self.principal, recipient_id):
            raise Forbidden("Your role does not allow reading these notifications.")
        if "status" in asked:
            if asked["status"] not in STATUSES:
                raise Invalid(f"Must be one of: {', '.join(STATUSES)}.", field="status")
            queryset = queryset.filter(status=asked["status"])
        return queryset.filter(recipient_id=recipient_id)

    @extend_schema(parameters=[OpenApiParameter("user_id", required=True), OpenApiParameter("status", enum=STATUSES)])
    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """One member's notifications, newest first."""
        return super().list(request, *args, **kwargs)

    def retrieve(self, request: Request, pk: str) -> Response:
        """One notification."""
        found = self.get_queryset().filter(pk=pk).first()
        if found is None or not services.may_read(self.principal, found.recipient_id):
            raise NotFound("There is no such notification.")
        return Response(self.get_serializer(found).data)


urlpatterns = routes(notifications=Notifications)
