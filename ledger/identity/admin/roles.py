from collections import Counter
from importlib import import_module
from typing import Any

from django.contrib import admin
from django.contrib.auth.models import Group
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from ledger import access
from ledger.admin import navigation, pages
from ledger.admin.commands import Command
from ledger.admin.lists import AggregateAdmin
from ledger.identity import events, services
from ledger.identity.admin import forms
from ledger.identity.authority import DEFINE_ROLES, GRANT_ROLES
from ledger.identity.models import OWN_ACCOUNT, Role, RoleBinding, Staff, Token

navigation.link(
    "Access",
    "Roles",
    icon="shield_person",
    url_name="admin:identity_role_changelist",
    permission="identity.view_role",
    order=20,
)
navigation.link(
    "Access",
    "Role bindings",
    icon="assignment_ind",
    url_name="admin:identity_rolebinding_changelist",
    permission="identity.view_rolebinding",
    order=30,
)


@admin.register(Role)
class RoleAdmin(AggregateAdmin):
    list_commands = [
        Command(
            "define",
            "Define a role",
            DEFINE_ROLES,
            lambda request, **fields: services.define_role(**fields),
            forms.NewRole,
            done="Role defined.",
        )
    ]
    commands = [
        Command(
            "edit",
            "Change the role",
            DEFINE_ROLES,
            lambda request, role, **fields: services.change_role(name=role.id, **fields),
            forms.ChangedRole,
            explanation="The change applies at once to every account and token with this role.",
            done="Role changed.",
            when=lambda role: not role.retired,
            initial=lambda role: role.state() | {"version": role.version},
        ),
        Command(
            "retire",
            "Retire",
            DEFINE_ROLES,
            lambda request, role: services.retire_role(name=role.id),
            explanation="It leaves the catalog. Its history stays.",
            done="Role retired.",
            when=lambda role: not role.retired,
            dangerous=True,
        ),
    ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """The catalog has the built-in roles too, which have no rows."""
        access.require(request.user, "identity.view_role")
        active = Staff.objects.filter(is_active=True).values("id")
        staff = Counter(RoleBinding.objects.filter(active=True, staff_id__in=active).values_list("role", flat=True))
        working = Token.objects.filter(revoked=False).exclude(expires_at__lte=timezone.now())
        tokens = Counter(working.values_list("role", flat=True))
        catalog: list[Any] = [(name, text, access.held_by_role[name]) for name, text in access.ROLES.items()]
        catalog += Role.objects.filter(retired=False).order_by("id").values_list("id", "description", "permissions")
        roles = [
            {
                "name": name,
                "description": description,
                "built_in": name in access.ROLES,
                "permissions": sorted(access.permissions.get(each, each) for each in held if each != OWN_ACCOUNT),
                "staff": staff[name],
                "tokens": tokens[name],
            }
            for name, description, held in catalog
        ]
        may_define = request.user.has_perm(DEFINE_ROLES)
        return pages.render(request, "identity/roles.html", "Roles", roles=roles, may_define=may_define)


@admin.register(RoleBinding)
class RoleBindingAdmin(AggregateAdmin):
    list_display = ("account", "role", "active", "updated_at")
    list_filter = ("active", "role")
    references = {"staff_id": events.STAFF}
    list_commands = [
        Command(
            "grant",
            "Grant a role",
            GRANT_ROLES,
            lambda request, **fields: services.grant_role(**fields),
            forms.NewBinding,
            done="Role granted.",
        )
    ]
    commands = [
        Command(
            "take",
            "Take away",
            GRANT_ROLES,
            lambda request, binding: services.take_role(staff_id=binding.staff_id, role=binding.role),
            explanation="The account loses the role at once.",
            done="Role taken away.",
            when=lambda binding: binding.active,
            dangerous=True,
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
