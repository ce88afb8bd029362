from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from ledger import entities, retention
from ledger.admin import navigation, pages
from ledger.admin.commands import Command
from ledger.admin.lists import AggregateAdmin
from privacy import permissions
from privacy.admin.base import badge
from privacy.models import Policy
from privacy.services import policies

navigation.link(
    "Privacy",
    "Retention policies",
    icon="auto_delete",
    url_name="admin:privacy_policy_changelist",
    permission=permissions.VIEW_POLICIES,
    order=40,
)


class DaysForm(forms.Form):
    days = forms.IntegerField(label="After how many days", min_value=0, max_value=policies.LONGEST_DAYS)


class PolicyForm(DaysForm):
    subject = forms.ChoiceField(
        label="Erase", choices=lambda: [(name, subject.label) for name, subject in retention.policy_subjects.items()]
    )
    field_order = ["subject", "days"]


class ActivationForm(forms.Form):
    days = forms.IntegerField(label="Type the number of days again")


@admin.register(Policy)
class PolicyAdmin(AggregateAdmin):
    list_display = ("__str__", "standing", "updated_at")
    overview_template = "privacy/overview.html"
    list_commands = (
        Command(
            "draft",
            "Draft a policy",
            permissions.MANAGE_POLICIES,
            lambda request, **fields: policies.draft(**fields),
            form=PolicyForm,
            explanation="You see what it would erase before you activate it.",
            done="The policy is drafted.",
        ),
    )
    commands = (
        Command(
            "activate",
            "Activate",
            permissions.MANAGE_POLICIES,
            lambda request, policy, days: policies.activate(subject=policy.id, days=days),
            form=ActivationForm,
            explanation="What the preview counts goes at once, and the rest as its time comes. Nobody can undo it.",
            done="The policy is active.",
            when=lambda policy: policy.status != Policy.Status.ACTIVE,
            dangerous=True,
        ),
        Command(
            "change",
            "Change the days",
            permissions.MANAGE_POLICIES,
            lambda request, policy, days: policies.draft(subject=policy.id, days=days),
            form=DaysForm,
            explanation="The policy becomes a draft, and erases nothing until you activate it again.",
            done="The policy is drafted.",
        ),
        Command(
            "stop",
            "Stop",
            permissions.MANAGE_POLICIES,
            lambda request, policy: policies.stop(subject=policy.id),
            done="The policy is stopped.",
            when=lambda policy: policy.status == Policy.Status.ACTIVE,
        ),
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
