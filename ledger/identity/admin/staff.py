from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest

from ledger import entities
from ledger.admin import pages
from ledger.admin.act_forms import ActForm, form_for
from ledger.admin.commands import Command, commands_of
from ledger.admin.lists import AggregateAdmin
from ledger.admin.navigation import Entry
from ledger.identity import acts, events, services
from ledger.identity.admin import shown_once
from ledger.identity.authority import GRANT_ROLES
from ledger.identity.models import RoleBinding, Staff, StaffSecret


class PasswordChoice(ActForm):
    password = forms.CharField(
        required=False,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Leave it empty to have one generated and shown once.",
    )


class NewStaff(PasswordChoice, form_for(acts.NewStaff)):  # type: ignore[misc]
    field_order = ["username", "password"]


_hand_over = shown_once.page("New password", "Hand it over in private, and ask them to change it when they log in.")


@admin.register(Staff)
class StaffAdmin(AggregateAdmin):
    sidebar = Entry("Access", "Staff", "badge", 10)
    list_display = ("name", "held_roles", "is_active", "totp_enabled", "seen")
    list_filter = ("is_active", "totp_enabled")
    search_fields = ("id__exact", "username__icontains")
    search_help_text = "An id, or part of a name"
    ordering = ("username", "id")
    list_commands = [Command.of(acts.ADD_STAFF, form=NewStaff, then=_hand_over)]
    commands = [
        Command.of(acts.GRANT_ROLE),
        Command.of(acts.RESET_PASSWORD, form=PasswordChoice, then=_hand_over),
        *commands_of(acts.RESET_TOTP, acts.DEACTIVATE, acts.REACTIVATE),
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
    return {"tokens": left} if staff and not staff.is_active and (left := services.issued_by(staff_id)) else None
