from dataclasses import replace
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from ledger import entities
from ledger.admin import pages
from ledger.admin.commands import Command, commands_of
from ledger.admin.lists import AggregateAdmin
from ledger.admin.navigation import Entry
from privacy import acts, permissions
from privacy.admin.base import badge, listing
from privacy.models import Policy
from privacy.services import policies

PREVIEW = "policy activation"


@admin.register(Policy)
class PolicyAdmin(AggregateAdmin):
    sidebar = Entry("Privacy", "Retention policies", "auto_delete", 40)
    list_display = ("__str__", "standing", "updated_at")
    overview_template = "privacy/overview.html"
    list_commands = commands_of(acts.DRAFT_POLICY)
    commands = (
        Command.of(acts.ACTIVATE_POLICY, panels=lambda request, policy: pages.panels_for(PREVIEW, request, policy.id)),
        *commands_of(
            replace(acts.DRAFT_POLICY, name="change", label="Change the days", subject="subject", asks=("days",)),
            acts.STOP_POLICY,
        ),
    )

    @admin.display(description="Status")
    def standing(self, policy: Policy) -> str:
        return _badge(policy)


@pages.panel(Policy.aggregate_type, "privacy/policy.html", permission=permissions.VIEW_POLICIES, order=10)
def summary(request: HttpRequest, subject: str) -> dict[str, Any]:
    policy = entities.get(Policy, subject)
    return {"policy": policy, "status": _badge(policy), "subject": policies.subject_of(policy)}


@pages.panel(Policy.aggregate_type, "privacy/policy_preview.html", permission=permissions.VIEW_POLICIES, order=20)
@pages.panel(PREVIEW, "privacy/policy_preview.html", permission=permissions.VIEW_POLICIES)
def what_it_would_erase(request: HttpRequest, subject: str) -> dict[str, Any]:
    policy, sees_holds = entities.get(Policy, subject), request.user.has_perm(permissions.VIEW_HOLDS)
    preview = policies.preview(policy, sees_holds=sees_holds)
    return {
        "days": policy.previewed_days,
        "subject": policies.subject_of(policy),
        "preview": preview,
        "sees_holds": sees_holds,
        **{verdict: listing(request, preview.having(verdict)) for verdict in ("due", "disputed", "held")},
    }


def _badge(policy: Policy) -> str:
    return badge(policy.status, "good" if policy.status == Policy.Status.ACTIVE else None)
