"""The bodies of requests."""

from typing import Any

from rest_framework import serializers as s

from ledger.api.inputs import ChoiceField, IdField, Input, MemberIdField, MomentField, PersonalText
from ledger.errors import TooLarge
from ledger.formats import limits
from moderation.models import Action, Rule
from moderation.queries import targets
from moderation.services import appeals, bulk, cases

OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}
VERSION: dict[str, Any] = {"min_value": 0, "max_value": limits.LAST_VERSION, **OPTIONAL}


class BoundedList(s.ListField):
    """Refuses a list that is too long before it checks any item."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, list) and len(data) > bulk.MOST_TARGETS:
            raise TooLarge(f"Takes at most {bulk.MOST_TARGETS:,} items.", field=self.field_name)
        return super().to_internal_value(data)


class NoFields(Input):
    pass


class ModerationReason(Input):
    reason = PersonalText()


class Grounds(ModerationReason):
    rule = IdField(help_text="`general` by default.", **OPTIONAL)
    automated = s.BooleanField(required=False, help_text="Whether software took the decision.")


class NewReport(Input):
    target_type = ChoiceField(targets.TYPES)
    target_id = IdField()
    reporter_id = MemberIdField()
    reason = PersonalText(max_length=1000, help_text="Best a short label, such as a rule's id.")
    details = PersonalText(allow_blank=True, **OPTIONAL)


class Assignment(Input):
    assigned_moderator_user_id = IdField(help_text="A staff account's or token's id; yours by default.", **OPTIONAL)
    takeover = s.BooleanField(required=False, help_text="Take the case from the moderator who holds it.")


class Escalation(Input):
    assigned_moderator_user_id = IdField(**OPTIONAL)
    note = PersonalText(allow_blank=True, **OPTIONAL)


class CaseDecision(Grounds):
    resolution = s.CharField(help_text="`upheld`, `dismissed`, or a short label of your own.")
    actions = BoundedList(child=s.ChoiceField(cases.MEASURES), source="measures", required=False)
    reason = PersonalText(help_text="Required with `actions`, and the member reads it. Else a note.", **OPTIONAL)
    valid_to = MomentField(help_text="When a suspension ends; never by default.", **OPTIONAL)
    expected_version = s.IntegerField(help_text="Of the case.", **VERSION)
    expected_target_version = s.IntegerField(**VERSION)


class NewNote(Input):
    text = PersonalText()


class NewAction(Grounds):
    action = ChoiceField(Action.Kind.values)
    target_type = ChoiceField(targets.TYPES)
    target_id = IdField()
    expected_version = s.IntegerField(help_text="Of the target.", **VERSION)


class BulkSelection(Input):
    action = ChoiceField(Action.Kind.values)
    target_type = ChoiceField(targets.TYPES)
    target_ids = BoundedList(child=IdField(), required=False)
    author_user_id = MemberIdField(help_text="In place of `target_ids`: this member's posts or threads.", **OPTIONAL)


class NewBulkAction(BulkSelection, Grounds):
    expected_count = s.IntegerField(help_text="The preview's count.", **VERSION)


class NewSuspension(Grounds):
    user_id = MemberIdField()
    valid_to = MomentField(help_text="Indefinite by default.", **OPTIONAL)


class NewMute(ModerationReason):
    user_id = MemberIdField()


class NewRule(Input):
    id = s.CharField(max_length=50)
    title = PersonalText(max_length=100)
    text = PersonalText()
    ground = ChoiceField(Rule.Ground.values, required=False)
    reference = PersonalText(max_length=500, allow_blank=True, **OPTIONAL)


class NewAppeal(Input):
    decision_id = IdField()
    appellant_id = MemberIdField()
    statement = PersonalText()


class AppealDecision(ModerationReason):
    outcome = ChoiceField(list(appeals.OUTCOMES))
