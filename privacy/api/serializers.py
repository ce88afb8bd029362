"""The bodies of answers under `privacy/`."""

from rest_framework import serializers

from ledger.acts.inputs import Input
from ledger.api.serializers import Proof
from privacy.acts import ResourceTypeField
from privacy.models import Deletion, Export, Hold, Policy

COUNTED = "Entities, by aggregate type. `TYPE/traces` counts content where only people besides its author lose data."


class DeletionSerializer(serializers.ModelSerializer[Deletion]):
    resource_type = ResourceTypeField()
    status = serializers.CharField(help_text=", ".join(Deletion.Status))
    overdue = serializers.BooleanField()
    reason = serializers.SerializerMethodField(help_text="Null except for privacy officers, auditors and owners.")
    extension_reason = serializers.SerializerMethodField(help_text="As `reason`.")

    class Meta:
        model = Deletion
        fields = (
            *("id", "status", "resource_type", "resource_id", "requested_by", "received_at", "due_at", "overdue"),
            *("extended", "extension_reason", "decided_by", "decided_at", "reason", "ended_at", "created_at"),
        )

    def get_reason(self, deletion: Deletion) -> str | None:
        reasons = self.context["reasons"].get(deletion.id)
        return reasons and reasons.decision

    def get_extension_reason(self, deletion: Deletion) -> str | None:
        reasons = self.context["reasons"].get(deletion.id)
        return reasons and reasons.extension


class HoldSerializer(serializers.ModelSerializer[Hold]):
    resource_type = ResourceTypeField()
    status = serializers.CharField(help_text=", ".join(Hold.STATUSES))

    class Meta:
        model = Hold
        fields = (
            *("id", "status", "resource_type", "resource_id", "reason", "starts_at", "ends_at", "placed_by"),
            *("released_at", "released_by", "release_reason", "created_at"),
        )


class MemberExportSerializer(serializers.ModelSerializer[Export]):
    status = serializers.CharField(source="status_now", help_text=", ".join(Export.Status))
    user_id = serializers.CharField(source="resource_id")

    class Meta:
        model = Export
        fields = ("id", "status", "user_id", "requested_by", "byte_size", "expires_at", "downloads", "created_at")


class PolicySerializer(serializers.ModelSerializer[Policy]):
    status = serializers.CharField(help_text=", ".join(Policy.Status))

    class Meta:
        model = Policy
        fields = ("id", "status", "days", "draft_days", "created_at", "updated_at")


class DeletionPreview(Input):
    erased = serializers.DictField(child=serializers.IntegerField(), help_text=COUNTED)
    kept = serializers.DictField(child=serializers.IntegerField())
    holds = HoldSerializer(many=True)
    scheduled_holds = HoldSerializer(
        many=True, help_text="They start too late to keep anything. Approval confirms each."
    )
    unencrypted_events = serializers.IntegerField(
        help_text="The member's acts that have no subject, and stay readable."
    )
    exports = serializers.IntegerField()
    more = serializers.BooleanField(help_text="Whether there are more keys than were counted.")
    scope = serializers.CharField(help_text="In words, what such a request covers and what it leaves.")


class PolicyItem(Input):
    id = serializers.CharField()
    verdict = serializers.CharField(help_text="due, disputed or held")


class PolicyPreview(Input):
    due = serializers.IntegerField(help_text="How many would go now.")
    held = serializers.IntegerField(required=False, help_text="Only for those who may see holds.")
    disputed = serializers.IntegerField(help_text="Kept until a case or an appeal is decided.")
    more = serializers.BooleanField(help_text="Whether there are more than were counted.")
    examples = serializers.ListField(child=serializers.CharField(), required=False, help_text="As `held`.")
    items = PolicyItem(many=True, help_text="All that were counted.")
    exports = serializers.IntegerField(help_text="Finished exports that would go too.")
    scope = serializers.CharField(help_text="In words, what goes along with each and what stays.")


class PolicySubjects(Input):
    subjects = serializers.DictField(child=serializers.CharField(), help_text="Labels, by name.")


class ErasureCertificate(Input):
    request_id = serializers.CharField()
    resource_type = ResourceTypeField()
    resource_id = serializers.CharField()
    received_at = serializers.DateTimeField()
    requested_by = serializers.CharField()
    approved_at = serializers.DateTimeField()
    approved_by = serializers.CharField()
    completed_at = serializers.DateTimeField()
    keys_destroyed = serializers.DictField(child=serializers.IntegerField())
    erased = serializers.DictField(child=serializers.IntegerField(), help_text=COUNTED)
    cleared = serializers.DictField(child=serializers.DateTimeField(), help_text="When a scrub cleared each place.")
    awaiting_scrub = serializers.ListField(child=serializers.CharField(), help_text="Places that it has yet to clear.")
    out_of_reach = serializers.ListField(child=serializers.CharField(), help_text="Places that it could not clear.")
    backups_expire_at = serializers.DateTimeField(allow_null=True, help_text="Of the last that ModLedger keeps.")
    backups_out_of_reach = serializers.IntegerField(help_text="Earlier backups that an operator keeps elsewhere.")
    unencrypted_events = serializers.IntegerField(help_text="The member's acts that stay readable.")
    event_id = serializers.CharField()
    audit_hash = serializers.CharField()
    position = serializers.IntegerField()
    note = serializers.CharField(help_text="The fields above, as a C2SP signed note.")
    verifier_key = serializers.CharField()
    proof = Proof()
