from typing import Any

from django.contrib import admin
from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest

from ledger import entities
from ledger.admin import navigation, pages
from ledger.admin.commands import Command
from ledger.admin.lists import AggregateAdmin
from ledger.identity import events, services
from ledger.identity.admin import forms, shown_once
from ledger.identity.authority import GRANT_ROLES, MANAGE_STAFF
from ledger.identity.models import RoleBinding, Staff, StaffSecret
from ledger.identity.services.staff import new_password
from ledger.identity.services.tokens import issued_by

navigation.link(
    "Access",
    "Staff",
    icon="badge",
    url_name="admin:identity_staff_changelist",
    permission="identity.view_staff",
    order=10,
)


def _add(request: HttpRequest, username: str, password: str, roles: list[str]) -> Any:
    given = password or new_password()
    staff = services.create_staff(username=username, password=given, roles=roles)
    return staff if password else _hand_over(request, staff, given)


def _reset_password(request: HttpRequest, staff: Staff, password: str) -> Any:
    given = password or new_password()
    services.reset_password(staff_id=staff.id, password=given)
    return staff if password else _hand_over(request, staff, given)


def _hand_over(request: HttpRequest, staff: Staff, password: str) -> Any:
    advice = "Hand it over in private, and ask them to change it when they log in."
    return shown_once.show(request, "New password", password, of=staff, advice=advice)


@admin.register(Staff)
class StaffAdmin(AggregateAdmin):
    list_display = ("name", "held_roles", "is_active", "totp_enabled", "seen")
    list_filter = ("is_active", "totp_enabled")
    search_fields = ("id__exact", "username__icontains")
    search_help_text = "An id, or part of a name"
    ordering = ("username", "id")
    list_commands = [Command("add", "Add a staff account", MANAGE_STAFF, _add, forms.NewStaff, done="Account added.")]
    commands = [
        Command(
            "grant",
            "Grant a role",
            GRANT_ROLES,
            lambda request, staff, role: services.grant_role(staff_id=staff.id, role=role),
            forms.RoleChoice,
            done="Role granted.",
            when=lambda staff: staff.is_active,
        ),
        Command(
            "reset-password",
            "Reset the password",
            MANAGE_STAFF,
            _reset_password,
            forms.PasswordChoice,
            explanation="This ends the account's sessions and lifts its lockout.",
            done="Password reset.",
            when=lambda staff: staff.is_active,
        ),
        Command(
            "reset-totp",
            "Turn off two-step login",
            MANAGE_STAFF,
            lambda request, staff: services.reset_totp(staff_id=staff.id),
            explanation="For somebody who lost their authenticator. Make sure that it is really they who ask.",
            done="Two-step login is off.",
            when=lambda staff: staff.totp_enabled,
        ),
        Command(
            "deactivate",
            "Deactivate",
            MANAGE_STAFF,
            lambda request, staff: services.deactivate_staff(staff_id=staff.id),
            explanation="They are logged out and cannot log in. The tokens that they issued are revoked, except the "
            "platform's, which their page then lists for you to replace.",
            done="Account deactivated.",
            when=lambda staff: staff.is_active,
            dangerous=True,
        ),
        Command(
            "reactivate",
            "Reactivate",
            MANAGE_STAFF,
            lambda request, staff: services.reactivate_staff(staff_id=staff.id),
            explanation="They can log in again, with the password and the roles that they had.",
            done="Account reactivated.",
            when=lambda staff: not staff.is_active and staff.username is not None,
        ),
    ]

    def get_queryset(self, request: HttpRequest) -> Any:
        bindings = RoleBinding.objects.filter(staff_id=OuterRef("id"), active=True).order_by("role")
        secret = StaffSecret.objects.filter(staff_id=OuterRef("id"))
        return (
            super()
            .get_queryset(request)
            .annotate(role_names=ArraySubquery(bindings.values("role")), seen_at=Subquery(secret.values("last_login")))
        )

    @admin.display(description="Name", ordering="username")
    def name(self, staff: Staff) -> str:
        return staff.username or "(erased)"

    @admin.display(description="Roles")
    def held_roles(self, staff: Any) -> str:
        return ", ".join(staff.role_names) or "None"

    @admin.display(description="Last login", ordering="seen_at", empty_value="Never")
    def seen(self, staff: Any) -> Any:
        return staff.seen_at


@pages.panel(events.STAFF, "identity/staff_roles.html", permission="identity.view_rolebinding")
def roles_of_staff(request: HttpRequest, staff_id: str) -> dict[str, Any]:
    return {
        "staff_id": staff_id,
        "bindings": RoleBinding.objects.filter(staff_id=staff_id, active=True).order_by("role"),
        "may_take": request.user.has_perm(GRANT_ROLES),
    }


@pages.panel(events.STAFF, "identity/tokens_to_replace.html", permission="identity.view_token", order=0)
def tokens_to_replace(request: HttpRequest, staff_id: str) -> dict[str, Any] | None:
    staff = entities.find(Staff, staff_id)
    return {"tokens": left} if staff and not staff.is_active and (left := issued_by(staff_id)) else None
