import re
from datetime import timedelta
from typing import Any

from django import forms

from ledger.formats import limits
from ledger.identity.models import Staff
from ledger.runtime import context
from moderation import permissions
from moderation.models import Action, Resolution, Rule
from moderation.queries import targets
from moderation.services import cases, rules, step_writer

TEXT_CHARACTERS = 10_000
READ_BY_MEMBER = "The member reads this, so never name a reporter."
LENGTHS = {"1": "1 day", "3": "3 days", "7": "7 days", "30": "30 days", "90": "90 days", "indefinite": "Indefinitely"}


def text_field(**options: Any) -> forms.CharField:
    return forms.CharField(max_length=TEXT_CHARACTERS, widget=forms.Textarea, **options)


def id_field(label: str, **options: Any) -> forms.CharField:
    return forms.CharField(label=label, max_length=limits.ID_CHARACTERS, **options)


def rule_choices() -> list[tuple[str, str]]:
    return [(rule.id, str(rule)) for rule in rules.in_force()]


def colleagues() -> list[tuple[str, str]]:
    others = Staff.objects.filter(is_active=True).exclude(id=context.actor()).order_by("username")
    return [(staff.id, str(staff)) for staff in others if staff.has_perm(permissions.WORK_CASES)]


def end_after(length: str) -> Any:
    return step_writer.now() + timedelta(days=int(length)) if length.isdigit() else None


class Reason(forms.Form):
    reason = text_field()


class Grounds(forms.Form):
    rule = forms.ChoiceField(choices=rule_choices)
    reason = text_field(help_text=READ_BY_MEMBER)


class Acting(Grounds):
    expected_version = forms.IntegerField(widget=forms.HiddenInput, required=False)


class Suspending(Grounds):
    length = forms.ChoiceField(choices=LENGTHS, initial="7")

    def clean(self) -> dict[str, Any]:
        self.cleaned_data["valid_to"] = end_after(self.cleaned_data.pop("length", ""))
        return self.cleaned_data


class SuspendingById(Suspending):
    user_id = id_field("Member's id", help_text="The ledger need not know the member.")
    field_order = ["user_id"]


class MutingById(Reason):
    user_id = id_field("Member's id")
    field_order = ["user_id"]


class ActingById(Grounds):
    action = forms.ChoiceField(choices=Action.Kind.choices)
    target_type = forms.ChoiceField(label="On a", choices=targets.NOUNS)
    target_id = id_field("With the id")
    field_order = ["action", "target_type", "target_id"]


class Bulk(Grounds):
    action = forms.ChoiceField(choices=Action.Kind.choices)
    target_type = forms.ChoiceField(label="On", choices={"post": "Posts", "thread": "Threads", "user": "Members"})
    author_user_id = id_field("All by the member with this id", required=False)
    target_ids = forms.CharField(
        label="Or those with these ids", widget=forms.Textarea, required=False, help_text="One a line, up to 1,000."
    )
    expected_count = forms.IntegerField(widget=forms.HiddenInput, required=False)
    field_order = ["action", "target_type", "author_user_id", "target_ids"]

    def clean_target_ids(self) -> list[str]:
        lines = re.split(r"[\r\n]+", self.cleaned_data["target_ids"].removeprefix("\ufeff"))
        return [line.strip() for line in lines if line.strip()]


class CaseDecision(forms.Form):
    """`choice` holds measures, or else one resolution."""

    choice = forms.MultipleChoiceField(
        choices=[(name, name) for name in (*cases.MEASURES, *Resolution.values)],
        error_messages={"required": "Choose what to do first."},
    )
    rule = forms.CharField(required=False, max_length=limits.ID_CHARACTERS)
    reason = text_field(required=False)
    length = forms.ChoiceField(choices=LENGTHS, required=False)
    expected_version = forms.IntegerField(min_value=0, max_value=limits.LAST_VERSION)
    expected_target_version = forms.IntegerField(min_value=0, max_value=limits.LAST_VERSION)

    def decision(self) -> dict[str, Any]:
        given = dict(self.cleaned_data)
        choice, length = given.pop("choice"), given.pop("length")
        measures = [measure for measure in choice if measure in cases.MEASURES]
        return given | {
            # Without a measure the field is hidden, and holds only the standard words.
            "reason": given["reason"] if measures else None,
            "resolution": (Resolution.DISMISSED if Resolution.DISMISSED in choice else Resolution.UPHELD).value,
            "measures": measures,
            "rule": given["rule"] or None,
            "valid_to": end_after(length) if cases.SUSPEND in choice else None,
        }

    def clean(self) -> dict[str, Any]:
        if cases.SUSPEND in self.cleaned_data.get("choice", ()) and not self.cleaned_data.get("length"):
            self.add_error("length", "Say how long the suspension lasts.")
        return self.cleaned_data


class Note(forms.Form):
    text = text_field()


class Handover(forms.Form):
    assigned_moderator_user_id = forms.ChoiceField(label="To", choices=colleagues)


class Escalation(forms.Form):
    assigned_moderator_user_id = forms.ChoiceField(
        label="To", choices=lambda: [("", "Any moderator"), *colleagues()], required=False
    )
    note = text_field(required=False, help_text="Only moderators read notes.")


class Reporting(forms.Form):
    reporter_id = id_field("Reporter's id")
    target_type = forms.ChoiceField(label="Reports a", choices=targets.NOUNS)
    target_id = id_field("With the id")
    reason = forms.CharField(max_length=1000)
    details = text_field(required=False)


class Appealing(forms.Form):
    appellant_id = id_field("Member's id")
    decision_id = id_field("Decision's id", help_text="An action's, a suspension's or a dismissed report's.")
    statement = text_field()


class AppealDecision(forms.Form):
    outcome = forms.ChoiceField(choices={"upheld": "Uphold the decision", "overturned": "Overturn the decision"})
    reason = text_field(help_text=READ_BY_MEMBER)


class Rewording(forms.Form):
    title = forms.CharField(max_length=100)
    text = text_field(label="What the rule says", help_text="Statements of reasons quote it.")
    ground = forms.ChoiceField(label="It rests on", choices=Rule.Ground.choices)
    reference = forms.CharField(max_length=500, required=False, help_text="The clause of the terms, or of the law.")


class NewRule(Rewording):
    id = forms.CharField(max_length=50, help_text="Such as spam. A report with this as its reason suggests the rule.")
    field_order = ["id"]

    def clean_id(self) -> str:
        if Rule.objects.filter(id=self.cleaned_data["id"]).exists():
            raise forms.ValidationError("A rule has this id already. Open it to reword it.")
        return self.cleaned_data["id"]
