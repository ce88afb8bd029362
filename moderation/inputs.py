"""What each of moderation's acts asks for."""

from datetime import timedelta
from typing import Any

from django import forms
from rest_framework import serializers as s

from ledger.acts.inputs import (
    OPTIONAL,
    ChoiceField,
    IdField,
    Input,
    MemberIdField,
    MomentField,
    PersonalObject,
    PersonalText,
    VersionField,
)
from ledger.errors import TooLarge
from ledger.identity.models import Staff
from ledger.runtime import context
from moderation import categories
from moderation.content.events import POST
from moderation.models import Action, Rule
from moderation.permissions import WORK_CASES
from moderation.queries import targets
from moderation.services import bulk, cases, rules

READ_BY_MEMBER = "The member reads this, so never name a reporter."
LENGTHS = {"1": "1 day", "3": "3 days", "7": "7 days", "30": "30 days", "90": "90 days", "indefinite": "Indefinitely"}


def end_after(length: str) -> Any:
    return context.now() + timedelta(days=int(length)) if length.isdigit() else None


def _colleagues() -> list[tuple[str, str]]:
    others = Staff.objects.filter(is_active=True).exclude(id=context.actor()).order_by("username")
    return [(staff.id, str(staff)) for staff in others if staff.has_perm(WORK_CASES)]


def _keywords() -> list[tuple[Any, Any]]:
    def label(keyword: str) -> str:
        return keyword.removeprefix(categories.KEYWORD_PREFIX).replace("_", " ").capitalize()

    groups = categories.KEYWORDS.items()
    return [("", ""), *((categories.CATEGORIES[code], [(one, label(one)) for one in some]) for code, some in groups)]


def rule_field() -> IdField:
    in_force = forms.ChoiceField(choices=lambda: [(rule.id, str(rule)) for rule in rules.in_force()])
    return IdField(help_text="`general` by default.", style={"form": in_force}, **OPTIONAL)


def category_field(*, required: bool = False) -> s.CharField:
    choices = {"": "", **categories.CATEGORIES}
    return s.CharField(
        max_length=100,
        required=required,
        allow_null=not required,
        help_text="One of the EU's, such as `scams_and_fraud` or `STATEMENT_CATEGORY_SCAMS_AND_FRAUD`.",
        style={"form": forms.ChoiceField(label="The EU's category", choices=choices, required=required)},
    )


class BoundedList(s.ListField):
    """Refuses a list that is too long before it checks any item."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, list) and len(data) > bulk.MOST_TARGETS:
            raise TooLarge(f"Takes at most {bulk.MOST_TARGETS:,} items.", field=self.field_name)
        return super().to_internal_value(data)


class Lines(forms.CharField):
    widget = forms.Textarea

    def clean(self, value: Any) -> list[str]:
        lines = super().clean(value).removeprefix("\ufeff").replace("\r", "\n").split("\n")
        return [line.strip() for line in lines if line.strip()]


class ModerationReason(Input):
    reason = PersonalText()


class Grounds(Input):
    rule = rule_field()
    reason = PersonalText(help_text=READ_BY_MEMBER)
    automated = s.BooleanField(required=False, help_text="Whether software took the decision.")


class NewReport(Input):
    reporter_id = MemberIdField(label="Reporter's id")
    target_type = ChoiceField(targets.NOUNS, label="Reports a", initial=POST)
    target_id = IdField(label="With the id")
    reason = PersonalText(max_length=1000, help_text="Best a short label, such as a rule's id.")
    details = PersonalText(allow_blank=True, **OPTIONAL)
    category = category_field()
    occurred_at = MomentField(help_text="When it was reported; now by default.", **OPTIONAL)
    content = PersonalObject(help_text="The payload of the target's `created` event, as the target is now.", **OPTIONAL)
    content_occurred_at = MomentField(
        help_text="When the target was made; by default, when it was reported.", **OPTIONAL
    )


class Assignment(Input):
    assigned_moderator_user_id = IdField(
        help_text="A staff account's or token's id; yours by default.",
        style={"form": forms.ChoiceField(label="To", choices=_colleagues)},
        **OPTIONAL,
    )
    takeover = s.BooleanField(required=False, help_text="Take the case from the moderator who holds it.")


class Escalation(Input):
    assigned_moderator_user_id = IdField(
        style={
            "form": forms.ChoiceField(
                label="To", choices=lambda: [("", "Any moderator"), *_colleagues()], required=False
            )
        },
        **OPTIONAL,
    )
    note = PersonalText(allow_blank=True, help_text="Only moderators read notes.", **OPTIONAL)


class CaseDecision(Grounds):
    resolution = s.CharField(help_text="`upheld`, `dismissed`, or a short label of your own.")
    actions = BoundedList(child=s.ChoiceField(cases.MEASURES), source="measures", required=False)
    reason = PersonalText(help_text="Required with `actions`, and the member reads it. Else a note.", **OPTIONAL)
    valid_to = MomentField(help_text="When a suspension ends; never by default.", **OPTIONAL)
    expected_version = VersionField(help_text="Of the case.")
    expected_target_version = VersionField()


class NewNote(Input):
    text = PersonalText()


class NewAction(Grounds):
    action = ChoiceField(Action.Kind.choices)
    target_type = ChoiceField(targets.NOUNS, label="On a", initial=POST)
    target_id = IdField(label="With the id")
    expected_version = VersionField(help_text="Of the target.")


class BulkSelection(Input):
    action = ChoiceField(Action.Kind.choices)
    target_type = ChoiceField(targets.PLURALS, label="On", initial=POST)
    author_user_id = MemberIdField(
        label="All by the member with this id",
        help_text="In place of `target_ids`: all that this member wrote.",
        style={"help": ""},
        **OPTIONAL,
    )
    target_ids = BoundedList(
        child=IdField(),
        required=False,
        style={"form": Lines(label="Or those with these ids", required=False, help_text="One a line, up to 1,000.")},
    )


class NewBulkAction(BulkSelection, Grounds):
    expected_count = VersionField(help_text="The preview's count.")


class NewSuspension(Grounds):
    user_id = MemberIdField(label="Member's id", help_text="The ledger need not know the member.")
    valid_to = MomentField(
        help_text="Indefinite by default.",
        style={"form": forms.TypedChoiceField(label="Length", choices=LENGTHS, coerce=end_after, initial="7")},
        **OPTIONAL,
    )


class SpamRemoval(NewSuspension):
    valid_to = MomentField(
        help_text="When the suspension ends; never by default.",
        style={
            "form": forms.TypedChoiceField(label="Suspend for", choices=LENGTHS, coerce=end_after, initial="indefinite")
        },
        **OPTIONAL,
    )
    expected_count = VersionField(help_text="How many things you expect it to hide.")


class NewMute(Input):
    user_id = MemberIdField(label="Member's id")
    rule = rule_field()
    reason = PersonalText(help_text="The member reads this.")
    valid_to = MomentField(
        help_text="Indefinite by default.",
        style={"form": forms.TypedChoiceField(label="Length", choices=LENGTHS, coerce=end_after, initial="30")},
        **OPTIONAL,
    )


class NewRule(Input):
    id = s.CharField(max_length=50, help_text="Such as spam. A report with this as its reason suggests the rule.")
    title = PersonalText(max_length=100)
    text = PersonalText(label="What the rule says", help_text="Statements of reasons quote it.")
    ground = ChoiceField(Rule.Ground.choices, label="It rests on", required=False)
    reference = PersonalText(
        max_length=500, allow_blank=True, help_text="The clause of the terms, or of the law.", **OPTIONAL
    )
    category = category_field()
    keyword = s.CharField(
        max_length=100,
        help_text="One of that category's keywords, such as `phishing`.",
        style={"form": forms.ChoiceField(label="The EU's keyword", choices=_keywords, required=False)},
        **OPTIONAL,
    )


class NewAppeal(Input):
    appellant_id = MemberIdField(label="Member's id")
    decision_id = IdField(
        label="Decision's id",
        help_text="An action's, a suspension's or that of a report which was closed with no action.",
    )
    statement = PersonalText()


class AppealDecision(Input):
    outcome = ChoiceField({"upheld": "Uphold the decision", "overturned": "Overturn the decision"})
    reason = PersonalText(help_text=READ_BY_MEMBER)
    all_measures = s.BooleanField(label="Also undo the other measures of the same decision", required=False)
