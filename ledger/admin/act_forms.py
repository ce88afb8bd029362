"""The form that asks for an act's input."""

from typing import Any

from django import forms
from rest_framework import serializers

from ledger.acts import inputs
from ledger.formats import limits

# Longer text gets a box of several lines.
LINE_CHARACTERS = 1000


class ActForm(forms.Form):
    def clean(self) -> dict[str, Any]:
        """What was left empty is left out, so that the service's default applies."""
        return {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}


def form_for(body: type[inputs.Input], asks: tuple[str, ...] | None = None) -> type[forms.Form]:
    fields: Any = body().fields
    shown = [fields[name] for name in (fields if asks is None else asks)]
    return type(f"{body.__name__}Form", (ActForm,), {field.source: _form_field(field) for field in shown})


def _form_field(field: Any) -> forms.Field:
    if "form" in field.style:
        return field.style["form"]
    options = {
        "label": field.label,
        "required": field.required,
        "help_text": field.style.get("help", field.help_text or ""),
    }
    match field:
        case inputs.VersionField():
            return forms.IntegerField(widget=forms.HiddenInput, required=False)
        case serializers.IntegerField():
            return forms.IntegerField(
                min_value=field.min_value, max_value=field.max_value, initial=field.initial, **options
            )
        case serializers.BooleanField():
            return forms.BooleanField(**options)
        case inputs.ChoiceField():
            return forms.ChoiceField(choices=field.labels, initial=field.initial, **options)
        case inputs.MomentField():
            options["label"] += " (UTC)"
            return forms.DateTimeField(widget=forms.DateTimeInput({"type": "datetime-local"}), **options)
        case inputs.IdField():
            return forms.CharField(max_length=limits.ID_CHARACTERS, **options)
    widget = forms.Textarea if (field.max_length or 0) > LINE_CHARACTERS else forms.TextInput
    return forms.CharField(max_length=field.max_length, widget=widget, **options)
