"""`staff/`, `roles/` and `tokens/`. A password or a token is only in the answer that made it."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from ledger import access
from ledger.api.inputs import IdField, Input, MomentField, PersonalText
from ledger.api.views import WorkflowViewSet, routes
from ledger.formats import limits
from ledger.identity import services
from ledger.identity.authority import DEFINE_ROLES, GRANT_ROLES, MANAGE_STAFF, MANAGE_TOKENS
from ledger.identity.models import Role, Staff, Token
from ledger.identity.services.staff import new_password
from ledger.identity.services.tokens import issued_by, still_to_come

SHOWN_ONCE: dict[str, Any] = {"required": False, "help_text": "Only in the answer that made it."}


class NewStaff(Input):
    username = PersonalText()
    roles = s.ListField(child=s.CharField(), default=list)


class RoleName(Input):
    role = IdField()


class RoleContents(Input):
    permissions = s.ListField(child=s.CharField(), help_text="The owner role lists all that there are.")
    description = PersonalText(max_length=500, required=False, allow_blank=True)


class NewRole(RoleContents):
    name = IdField()


class ChangedRole(RoleContents):
    expected_version = s.IntegerField(source="version", min_value=0, max_value=limits.LAST_VERSION, required=False)


class NewToken(RoleName):
    name = IdField(help_text="What will use it. It is kept for good, so leave people's names out.")
    expires_at = MomentField(required=False, allow_null=True)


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
        return [] if staff.is_active else [token.id for token in issued_by(staff.id)]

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


class Access(ListModelMixin, RetrieveModelMixin, WorkflowViewSet):
    pass


def _step(name: str, service: Callable[..., Any], subject: str, body: type[Input] = Input) -> Any:
    """`POST {id}/name/`, which gives the service the id as `subject`."""

    def view(self: Access, request: Request, pk: str) -> Response:
        return self.perform(body, service, **{subject: pk})  # type: ignore[arg-type]

    view.__name__ = name
    routed = action(["post"], detail=True, url_path=name.replace("_", "-"))(view)
    return extend_schema(request=None if body is Input else body)(routed)


def _with_secret(entity: Any, secret: str) -> Any:
    entity.shown_once = secret
    return entity


def _create_staff(*, username: str, roles: list[str]) -> Staff:
    password = new_password()
    return _with_secret(services.create_staff(username=username, password=password, roles=roles), password)


def _reset_password(*, staff_id: str) -> Staff:
    password = new_password()
    return _with_secret(services.reset_password(staff_id=staff_id, password=password), password)


def _create_token(*, name: str, role: str, expires_at: datetime | None = None) -> Token:
    return _with_secret(
        *services.create_token(name=name, role=role, expires_at=still_to_come(expires_at, "expires_at"))
    )


def _built_in(name: str) -> Role:
    return Role(id=name, description=access.ROLES[name], permissions=sorted(access.held_by_role[name]))


class StaffAccounts(Access):
    """The accounts that log in to the admin."""

    queryset = Staff.objects.all()
    serializer_class = StaffSerializer
    requires = (
        dict.fromkeys(("list", "retrieve"), "identity.view_staff")
        | dict.fromkeys(("grant_role", "take_role"), GRANT_ROLES)
        | dict.fromkeys(("create", "reset_password", "reset_totp", "deactivate", "reactivate"), MANAGE_STAFF)
    )

    grant_role = _step("grant_role", services.grant_role, "staff_id", RoleName)
    take_role = _step("take_role", services.take_role, "staff_id", RoleName)
    reset_password = _step("reset_password", _reset_password, "staff_id")
    reset_totp = _step("reset_totp", services.reset_totp, "staff_id")
    deactivate = _step("deactivate", services.deactivate_staff, "staff_id")
    reactivate = _step("reactivate", services.reactivate_staff, "staff_id")

    @extend_schema(request=NewStaff)
    def create(self, request: Request) -> Response:
        """Add an account, with a generated password."""
        return self.perform(NewStaff, _create_staff, status=201)


class Roles(Access):
    """The role catalog."""

    queryset = Role.objects.all()
    serializer_class = RoleSerializer
    requires = dict.fromkeys(("list", "retrieve"), "identity.view_role") | dict.fromkeys(
        ("create", "change", "retire"), DEFINE_ROLES
    )

    change = _step("change", services.change_role, "name", ChangedRole)
    retire = _step("retire", services.retire_role, "name")

    def get_object(self) -> Role:
        return _built_in(self.kwargs["pk"]) if self.kwargs["pk"] in access.ROLES else super().get_object()

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """The roles that can be granted, on one page."""
        catalog = [*map(_built_in, access.ROLES), *Role.objects.filter(retired=False).order_by("id")]
        return Response({"results": self.get_serializer(catalog, many=True).data, "next": None})

    @extend_schema(request=NewRole)
    def create(self, request: Request) -> Response:
        return self.perform(NewRole, services.define_role, status=201)


class Tokens(Access):
    """API tokens."""

    queryset = Token.objects.all()
    serializer_class = TokenSerializer
    filterset_fields = ("role", "issued_by")
    requires = dict.fromkeys(("list", "retrieve"), "identity.view_token") | dict.fromkeys(
        ("create", "revoke"), MANAGE_TOKENS
    )

    revoke = _step("revoke", services.revoke_token, "token_id")

    @extend_schema(request=NewToken)
    def create(self, request: Request) -> Response:
        return self.perform(NewToken, _create_token, status=201)


urlpatterns = routes(staff=StaffAccounts, roles=Roles, tokens=Tokens)
