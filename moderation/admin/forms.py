"""The forms that are more than an act's input."""

from typing import Any

from django import forms

from ledger.admin.act_forms import form_for
from ledger.formats import limits
from moderation import acts, reasons
from moderation.acts import LENGTHS, end_after
from moderation.models import Resolution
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
