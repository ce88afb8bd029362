"""The resources as REST gives them."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s

from ledger.runtime import context
from moderation.connectors import queries as enforcements
from moderation.models import (
    Action,
    Appeal,
    Batch,
    Case,
    Note,
    Order,
    Report,
    Reporter,
    Rule,
    Suspension,
    TrustedFlagger,
)
from moderation.queries import standing
from moderation.services import bulk


class Resource(s.ModelSerializer[Any]):
    # Many resources have a `status`, and the schema would give each list of choices a clashing name.
    serializer_choice_field = s.CharField

    def build_standard_field(self, field_name: str, model_field: Any) -> Any:
        field, options = super().build_standard_field(field_name, model_field)
        if choices := options.pop("choices", None):
            options["help_text"] = f"One of: {', '.join(value for value, _ in choices)}."
        return field, options


class ReportSerializer(Resource):
    class Meta:
        model = Report
        fields = "__all__"


class CaseSerializer(Resource):
    priority = s.SerializerMethodField()

    class Meta:
        model = Case
        exclude = ["queued_at", "head_start"]

    def get_priority(self, case: Case) -> int:
        return case.priority_at(context.now())


class CaseNoteSerializer(Resource):
    class Meta:
        model = Note
        fields = "__all__"


class MutedReporterSerializer(Resource):
    status = s.SerializerMethodField()

    class Meta:
        model = Reporter
        exclude = ["muted"]

    def get_status(self, reporter: Reporter) -> str:
        return "muted" if reporter.is_muted else "unmuted"


class OrderSerializer(Resource):
    status = s.CharField(help_text="`open` or `completed`.")
    overdue = s.BooleanField(help_text="Whether its deadline passed before it was answered.")

    class Meta:
        model = Order
        fields = "__all__"


class TrustedFlaggerSerializer(Resource):
    status = s.CharField(help_text="`active` or `revoked`.")

    class Meta:
        model = TrustedFlagger
        fields = "__all__"


class RuleSerializer(Resource):
    status = s.SerializerMethodField()

    class Meta:
        model = Rule
        fields = ["id", "status", "version", "title", "text", "ground", "reference", "category", "keyword"]

    def get_status(self, rule: Rule) -> str:
        return "retired" if rule.retired else "active"


class DecisionSerializer(Resource):
    enforcement = s.SerializerMethodField(help_text="pending, enforced, failed or manual. Null with no connection.")

    def get_enforcement(self, decision: Action | Suspension) -> str | None:
        return enforcements.status_of(decision)


class ActionSerializer(DecisionSerializer):
    stands = s.SerializerMethodField(help_text="False once it is reversed, or lifted by a restore or an unlock.")

    class Meta:
        model = Action
        fields = "__all__"

    def get_stands(self, action: Action) -> bool:
        return standing.of([action])[action.id].stands


class SuspensionSerializer(DecisionSerializer):
    status = s.SerializerMethodField(help_text="One of: active, expired, revoked.")

    class Meta:
        model = Suspension
        exclude = ["expiry_recorded"]

    def get_status(self, suspension: Suspension) -> str:
        return suspension.status_at(context.now())


class AppealSerializer(Resource):
    class Meta:
        model = Appeal
        fields = "__all__"


class BulkItem(s.Serializer[Any]):
    target_id = s.CharField()
    status = s.CharField(help_text="`skipped`; else `ready` in a preview, and later its action's status.")
    moderation_action_id = s.CharField(required=False)
    detail = s.CharField(required=False, help_text="Why it was skipped.")


class BulkPreview(s.Serializer[Any]):
    count = s.IntegerField()
    items = BulkItem(many=True)


class BulkActionSummarySerializer(Resource):
    class Meta:
        model = Batch
        exclude = ["skipped"]


class BulkActionSerializer(BulkActionSummarySerializer):
    items = s.SerializerMethodField()

    @extend_schema_field(BulkItem(many=True))
    def get_items(self, batch: Batch) -> list[dict[str, str]]:
        taken = [
            {"target_id": action.target_id, "status": action.status, "moderation_action_id": action.id}
            for action in bulk.actions_of(batch.id)
        ]
        return taken + skipped_items(batch.skipped)


def skipped_items(skipped: dict[str, str]) -> list[dict[str, str]]:
    return [{"target_id": target_id, "status": "skipped", "detail": why} for target_id, why in skipped.items()]


class CitedRule(s.Serializer[Any]):
    id = s.CharField()
    title = s.CharField()
    text = s.CharField()
    ground = s.CharField(help_text="`terms` or `law`.")
    reference = s.CharField(allow_null=True)


class Redress(s.Serializer[Any]):
    how = s.CharField()
    open = s.BooleanField(help_text="Whether an appeal can be filed now.")
    deadline = s.DateTimeField()
    id = s.CharField(allow_null=True)
    status = s.CharField(allow_null=True)
    reason = s.CharField(allow_null=True)


class Statement(s.Serializer[Any]):
    id = s.CharField()
    decision_id = s.CharField()
    decision_type = s.CharField()
    user_id = s.CharField()
    status = s.CharField(help_text="One of: active, lifted, reversed, expired, revoked.")
    still_restricted = s.BooleanField(help_text="Whether this decision, or another, keeps the restriction in force.")
    restriction = s.CharField(help_text="One of: hide, lock, warn, suspend, mute.")
    summary = s.CharField()
    target_type = s.CharField()
    target_id = s.CharField()
    target_kind = s.CharField(allow_null=True, help_text="An item's `kind`.")
    territorial_scope = s.CharField()
    duration = s.CharField(help_text="One of: timed, indefinite, none.")
    valid_from = s.DateTimeField()
    valid_to = s.DateTimeField(allow_null=True)
    lifted_at = s.DateTimeField(allow_null=True)
    facts = s.CharField(allow_null=True)
    source = s.CharField(help_text="`report`, `order` or `own_initiative`.")  # type: ignore[assignment]
    automated = s.BooleanField()
    automated_detection = s.BooleanField()
    category = s.CharField(help_text="This and the next four are the EU Transparency Database's values.")
    keyword = s.CharField(allow_null=True)
    source_type = s.CharField()
    content_type = s.ListField(child=s.CharField())
    content_date = s.DateField()
    rule = CitedRule()
    appeal = Redress()
    page_url = s.CharField(allow_null=True, help_text="The member's secret link. Null unless you may act for members.")
    told = s.CharField(allow_null=True, help_text="Of ModLedger's own message: `queued`, `sent`, `failed` or null.")
    told_at = s.DateTimeField(allow_null=True)
