"""The forms that are more than an act's input."""

from dataclasses import replace
from typing import Any

from django import forms

from ledger.acts import Act
from ledger.admin.act_forms import ActForm, form_for
from ledger.admin.commands import Command
from ledger.formats import limits
from ledger.identity.events import USER
from moderation import acts, reasons
from moderation.admin import evidence
from moderation.inputs import LENGTHS, end_after
from moderation.member_pages import reporter_names
from moderation.models import Resolution
from moderation.queries import standing
from moderation.services import cases

Bulk = form_for(acts.APPLY_TO_MANY.input, acts.APPLY_TO_MANY.asks)
Note = form_for(acts.ADD_NOTE.input)


class CaseDecision(forms.Form):
    """`choice` holds measures, or else one resolution."""

    choice = forms.MultipleChoiceField(
        choices=[(name, name) for name in (*cases.MEASURES, *Resolution.values)],
        error_messages={"required": "Choose what to do first."},
    )
    rule = forms.CharField(required=False, max_length=limits.ID_CHARACTERS)
    reason = forms.CharField(required=False, max_length=10_000)
    length = forms.ChoiceField(choices=LENGTHS, required=False)
    # The answer to a dismissal on hidden content.
    hidden = forms.ChoiceField(choices={"restore": "Restore", "keep": "Keep"}, required=False)
    expected_version = forms.IntegerField(min_value=0, max_value=limits.LAST_VERSION)
    expected_target_version = forms.IntegerField(min_value=0, max_value=limits.LAST_VERSION)

    def decision(self) -> dict[str, Any]:
        given = dict(self.cleaned_data)
        choice, length = given.pop("choice"), given.pop("length")
        restores = given.pop("hidden") == "restore" and Resolution.DISMISSED in choice
        if restores or "restore" in choice:
            return given | {
                "resolution": Resolution.DISMISSED.value,
                "measures": ["restore"],
                "reason": reasons.SENTENCES["restored"],
                "rule": None,
            }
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


class BesideWhatStands(ActForm):
    """For a form that names its own target, so that what stands on it cannot be shown until it is sent."""

    def clean(self) -> dict[str, Any]:
        given = super().clean()
        if self.errors:
            return given
        action = given.get("action", cases.SUSPEND)
        name = (given.get("target_type", USER), given.get("target_id") or given["user_id"])
        alike = [one for one in standing.on(*name) if getattr(one, "action", cases.SUSPEND) == action]
        # The answer names the decisions, so that it does not carry over to another target.
        asking = f"besides_{alike[-1].id}" if alike else None
        if asking:
            said = "; ".join(words for _, words, _ in evidence.with_statuses(alike))
            self.fields[asking] = forms.BooleanField(label="Add another all the same", required=False)
            if asking not in self.data:
                self.add_error(asking, f"Nothing is done yet. This stands already: {said}.")
        return given


def asking_first(act: Act, **changes: Any) -> Command:
    command = Command.of(act, warning=reporter_names.on_named_target, **changes)
    return replace(command, form=type(command.form.__name__, (BesideWhatStands, command.form), {}))
