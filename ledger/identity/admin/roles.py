from collections import Counter
from dataclasses import replace
from importlib import import_module
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import Group
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from ledger import access
from ledger.admin import pages
from ledger.admin.act_forms import form_for
from ledger.admin.commands import Command, commands_of
from ledger.admin.lists import AggregateAdmin
from ledger.admin.navigation import Entry
from ledger.identity import acts, events, services
from ledger.identity.authority import DEFINE_ROLES, catalog
from ledger.identity.models import OWN_ACCOUNT, Role, RoleBinding, Staff, Token


@admin.register(Role)
class RoleAdmin(AggregateAdmin):
    sidebar = Entry("Access", "Roles", "shield_person", 20)
    list_commands = commands_of(acts.DEFINE_ROLE)
    commands = [
        Command.of(acts.CHANGE_ROLE, initial=lambda role: role.state() | {"version": role.version}),
        Command.of(acts.RETIRE_ROLE),
    ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """The catalog has the built-in roles too, which have no rows."""
        access.require(request.user, "identity.view_role")
        active = Staff.objects.filter(is_active=True).values("id")
        staff = Counter(RoleBinding.objects.filter(active=True, staff_id__in=active).values_list("role", flat=True))
        working = Token.objects.filter(revoked=False).exclude(expires_at__lte=timezone.now())
        tokens = Counter(working.values_list("role", flat=True))
        roles = [
            {
                "name": role.id,
                "description": role.description,
                "built_in": role.id in access.ROLES,
                "permissions": sorted(
                    access.permissions.get(each, each) for each in {*role.permissions} - {OWN_ACCOUNT}
                ),
                "staff": staff[role.id],
                "tokens": tokens[role.id],
            }
            for role in catalog()
        ]
        may_define = request.user.has_perm(DEFINE_ROLES)
        return pages.render(request, "identity/roles.html", "Roles", roles=roles, may_define=may_define)


def _active_staff() -> list[Any]:
    return [("", "Choose…"), *Staff.objects.filter(is_active=True).order_by("username").values_list("id", "username")]


class NewBinding(form_for(acts.RoleName)):  # type: ignore[misc]
    field_order = ["staff_id"]
    staff_id = forms.ChoiceField(label="Staff account", choices=_active_staff)


@admin.register(RoleBinding)
class RoleBindingAdmin(AggregateAdmin):
    sidebar = Entry("Access", "Role bindings", "assignment_ind", 30)
    list_display = ("account", "role", "active", "updated_at")
    list_filter = ("active", "role")
    references = {"staff_id": events.STAFF}
    list_commands = [Command.of(replace(acts.GRANT_ROLE, subject=None), form=NewBinding)]
    commands = [
        Command.of(
            acts.TAKE_ROLE,
            run=lambda request, binding: services.take_role(staff_id=binding.staff_id, role=binding.role),
            when=lambda binding: binding.active,
        )
    ]

    def get_queryset(self, request: HttpRequest) -> Any:
        name = Staff.objects.filter(id=OuterRef("staff_id")).values("username")
        return super().get_queryset(request).annotate(username=Subquery(name))

    @admin.display(description="Staff account", ordering="username")
    def account(self, binding: Any) -> str:
        return binding.username or "(erased)"


# Its stock form would change access around the recorder. The import registers it, whatever the order of apps.
import_module("django.contrib.auth.admin")
admin.site.unregister(Group)
