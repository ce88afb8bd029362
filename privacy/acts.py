"""What privacy officers, operators and the platform can do, and what each act asks for."""

from typing import Any

from django import forms
from django.template.defaultfilters import pluralize
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from ledger import retention
from ledger.acts import Act
from ledger.acts.inputs import OPTIONAL, ChoiceField, IdField, Input, MemberIdField, MomentField, PersonalText
from privacy import permissions
from privacy.models import Deletion, Hold, Policy
from privacy.permissions import DECIDE_DELETION, MANAGE_HOLDS, MANAGE_POLICIES
from privacy.scope.resources import labels
from privacy.services import deletions, exports, holds, policies

WHO_READS = "Only privacy officers, auditors and owners can read this."


@extend_schema_field({"type": "string", "enum": list(labels())}, component_name="PrivacyResourceType")
class ResourceTypeField(ChoiceField):
    def __init__(self, **options: Any) -> None:
        super().__init__(labels(), **options)


class ResourceInput(Input):
    resource_type = ResourceTypeField(label="What")
    resource_id = IdField(label="Id", help_text="For a staff member, the account's name will do.")


class DeletionInput(ResourceInput):
    received_at = MomentField(
        label="Received", help_text="If the person asked earlier. The request is due a month after this.", **OPTIONAL
    )


class DeletionApprovalInput(Input):
    reason = PersonalText(allow_blank=True, help_text=WHO_READS, **OPTIONAL)
    confirmed_holds = serializers.ListField(
        child=IdField(), required=False, help_text="The ids of the preview's `scheduled_holds`, if it has any."
    )


class PrivacyReasonInput(Input):
    reason = PersonalText(help_text=WHO_READS)


class HoldInput(ResourceInput, PrivacyReasonInput):
    starts_at = MomentField(label="Starts", help_text="Now, if left empty.", **OPTIONAL)
    ends_at = MomentField(label="Ends", help_text="If left empty, it lasts until it is released.", **OPTIONAL)


class MemberExportInput(Input):
    user_id = MemberIdField(label="Member's id")


def _subjects() -> dict[str, str]:
    return {name: subject.label for name, subject in retention.policy_subjects.items()}


class PolicyInput(Input):
    subject = IdField(
        help_text="One of `privacy/policies/subjects/`.",
        style={"form": forms.ChoiceField(label="Erase", choices=_subjects)},
    )
    days = serializers.IntegerField(label="After how many days", min_value=0, max_value=policies.LONGEST_DAYS)


class PolicyActivationInput(Input):
    days = serializers.IntegerField(
        required=False,
        help_text="Refuse if the policy no longer says this.",
        style={"form": forms.IntegerField(label="Type the number of days again")},
    )


def _filed(deletion: Deletion) -> str:
    if not getattr(deletion, "repeated", False):
        return "The request is filed."
    return "A request for this was already open. It stands for both, and counts from the earlier date of receipt."


def _approved(deletion: Deletion) -> str:
    if deletion.status == Deletion.Status.HELD:
        return "The request is approved, but it is held: nothing is erased yet."
    return "The request is approved, and the erasure is queued."


def _placed(hold: Hold) -> str:
    if hold.status == "scheduled":
        return "The hold is scheduled. Until it starts, an approver can let a deletion go ahead of it."
    return "The hold is placed."


def _drafted(policy: Policy) -> str:
    if policy.status != Policy.Status.ACTIVE:
        return "The policy is drafted. It erases nothing until you activate it."
    running = f"The policy goes on erasing after {policy.days} day{pluralize(policy.days)}"
    return f"{running} until you activate the change." if policy.awaits_activation else f"{running}."


REQUEST_DELETION = Act(
    "request",
    "Request a deletion",
    permissions.REQUEST_DELETION,
    deletions.request_by,
    DeletionInput,
    by_caller=True,
    status=201,
    explanation="Nothing is erased until the request is approved. If one is open already, it stands for both.",
    done=_filed,
)
APPROVE = Act(
    "approve",
    "Approve and erase",
    DECIDE_DELETION,
    deletions.approve,
    DeletionApprovalInput,
    "request_id",
    explanation="Everything that no hold covers is erased. Nobody can undo this.",
    asks=("reason",),
    done=_approved,
    when=lambda deletion: deletion.status == Deletion.Status.PENDING and not deletions.is_own_request(deletion),
    dangerous=True,
)
REJECT = Act(
    "reject",
    "Reject",
    DECIDE_DELETION,
    deletions.reject,
    PrivacyReasonInput,
    "request_id",
    done="The request is rejected.",
    when=lambda deletion: deletion.status == Deletion.Status.PENDING,
)
EXTEND = Act(
    "extend",
    "Extend the deadline",
    DECIDE_DELETION,
    deletions.extend,
    PrivacyReasonInput,
    "request_id",
    explanation="This adds two months, and can be done once, before the request is due. Tell the person who asked.",
    done="The deadline is extended.",
    when=lambda deletion: deletion.is_open and not (deletion.extended or deletion.overdue),
)
PLACE_HOLD = Act(
    "place",
    "Place a hold",
    MANAGE_HOLDS,
    holds.place_hold,
    HoldInput,
    status=201,
    explanation="Nothing that a hold covers is erased. That includes its parts: a thread's posts, a post's files.",
    done=_placed,
)
RELEASE_HOLD = Act(
    "release",
    "Release",
    MANAGE_HOLDS,
    holds.release,
    PrivacyReasonInput,
    "hold_id",
    explanation="What only this hold keeps from an approved deletion, a policy or a removal then goes for good.",
    done="The hold is released.",
    when=lambda hold: hold.is_standing,
    dangerous=True,
)
REQUEST_EXPORT = Act(
    "request",
    "Export a member's data",
    permissions.REQUEST_EXPORT,
    exports.request_export,
    MemberExportInput,
    status=202,
    explanation="Makes a ZIP of their own data, which can be downloaded for seven days.",
    done="The export has started.",
)
DRAFT_POLICY = Act(
    "draft",
    "Draft a policy",
    MANAGE_POLICIES,
    policies.draft,
    PolicyInput,
    status=201,
    explanation="You see what it would erase before you activate it. An active policy goes on as it is until then.",
    done=_drafted,
)
ACTIVATE_POLICY = Act(
    "activate",
    "Activate",
    MANAGE_POLICIES,
    policies.activate,
    PolicyActivationInput,
    "subject",
    explanation="What is due goes at once, and the rest as its time comes. Nobody can undo it.",
    done="The policy is active.",
    when=lambda policy: policy.awaits_activation,
    dangerous=True,
)
STOP_POLICY = Act(
    "stop",
    "Stop",
    MANAGE_POLICIES,
    policies.stop,
    subject="subject",
    done="The policy is stopped.",
    when=lambda policy: policy.status == Policy.Status.ACTIVE,
)
