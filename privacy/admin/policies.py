from dataclasses import replace
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from ledger import entities
from ledger.admin import pages
from ledger.admin.commands import commands_of
from ledger.admin.lists import AggregateAdmin
from ledger.admin.navigation import Entry
from privacy import acts, permissions
from privacy.admin.base import badge
from privacy.models import Policy
from privacy.services import policies


@admin.register(Policy)
class PolicyAdmin(AggregateAdmin):
    sidebar = Entry("Privacy", "Retention policies", "auto_delete", 40)
    list_display = ("__str__", "standing", "updated_at")
    overview_template = "privacy/overview.html"
    list_commands = commands_of(acts.DRAFT_POLICY)
    commands = commands_of(
        acts.ACTIVATE_POLICY,
        replace(
            acts.DRAFT_POLICY,
            name="change",
            label="Change the days",
            subject="subject",
            asks=("days",),
            explanation="The policy becomes a draft, and erases nothing until you activate it again.",
        ),
        acts.STOP_POLICY,
    )

    @admin.display(description="Status")
    def standing(self, policy: Policy) -> str:
        return _badge(policy)


@pages.panel(Policy.aggregate_type, "privacy/policy.html", permission=permissions.VIEW_POLICIES, order=10)
def summary(request: HttpRequest, subject: str) -> dict[str, Any]:
    policy, sees_holds = entities.get(Policy, subject), request.user.has_perm(permissions.VIEW_HOLDS)
    return {
        "policy": policy,
        "status": _badge(policy),
        "subject": policies.subject_of(policy),
        "preview": policies.preview(policy, sees_holds=sees_holds),
        "sees_holds": sees_holds,
    }


def _badge(policy: Policy) -> str:
    return badge(policy.status, "good" if policy.status == Policy.Status.ACTIVE else None)
