"""`staff/`, `roles/` and `tokens/`. A password or a token is only in the answer that made it."""

from typing import Any

from django.utils import timezone
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response

from ledger import access
from ledger.api.views import AggregateViewSet, routes
from ledger.identity import acts, services
from ledger.identity.authority import built_in, catalog
from ledger.identity.models import Role, Staff, Token

SHOWN_ONCE: dict[str, Any] = {"required": False, "help_text": "Only in the answer that made it."}


class StaffSerializer(s.Serializer[Any]):
    id = s.CharField()
    status = s.SerializerMethodField(help_text="One of: active, deactivated, erased.")
    username = s.CharField(allow_null=True)
    roles = s.ListField(child=s.CharField())
    totp_enabled = s.BooleanField()
    password = s.CharField(source="shown_once", **SHOWN_ONCE)
    tokens_to_replace = s.SerializerMethodField(help_text="The platform tokens that a deactivated account still knows.")
    created_at = s.DateTimeField()

    def get_tokens_to_replace(self, staff: Staff) -> list[str]:
        return [] if staff.is_active else [token.id for token in services.issued_by(staff.id)]

    def get_status(self, staff: Staff) -> str:
        return "active" if staff.is_active else "deactivated" if staff.username else "erased"


class RoleSerializer(s.Serializer[Any]):
    id = s.CharField()
    status = s.SerializerMethodField(help_text="One of: built_in, active, retired.")
    version = s.IntegerField()
    description = s.CharField(allow_null=True)
    permissions = s.ListField(child=s.CharField())

    def get_status(self, role: Role) -> str:
        return "built_in" if role.id in access.ROLES else "retired" if role.retired else "active"


class TokenSerializer(s.Serializer[Any]):
    id = s.CharField()
    status = s.SerializerMethodField(help_text="One of: active, expired, revoked.")
    name = s.CharField()
    role = s.CharField()
    expires_at = s.DateTimeField(allow_null=True)
    issued_by = s.CharField(allow_null=True)
    secret = s.CharField(source="shown_once", **SHOWN_ONCE)
    created_at = s.DateTimeField()

    def get_status(self, token: Token) -> str:
        return token.status_at(timezone.now())


class StaffAccounts(AggregateViewSet):
    """The accounts that log in to the admin."""

    queryset = Staff.objects.all()
    serializer_class = StaffSerializer
    acts = (
        acts.ADD_STAFF,
        acts.GRANT_ROLE,
        acts.TAKE_ROLE,
        acts.RESET_PASSWORD,
        acts.RESET_TOTP,
        acts.DEACTIVATE,
        acts.REACTIVATE,
    )


class Roles(AggregateViewSet):
    """The role catalog."""

    queryset = Role.objects.all()
    serializer_class = RoleSerializer
    acts = (acts.DEFINE_ROLE, acts.CHANGE_ROLE, acts.RETIRE_ROLE)

    def get_object(self) -> Role:
        return built_in(self.kwargs["pk"]) if self.kwargs["pk"] in access.ROLES else super().get_object()

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """The roles that can be granted, on one page."""
        return Response({"results": self.get_serializer(catalog(), many=True).data, "next": None})


class Tokens(AggregateViewSet):
    """API tokens."""

    queryset = Token.objects.all()
    serializer_class = TokenSerializer
    filterset_fields = ("role", "issued_by")
    acts = (acts.ISSUE_TOKEN, acts.REVOKE_TOKEN)


urlpatterns = routes(staff=StaffAccounts, roles=Roles, tokens=Tokens)
