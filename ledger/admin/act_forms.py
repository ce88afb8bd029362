"""The form that asks for an act's input."""

from contextvars import ContextVar
from typing import Any

from django import forms
from django.contrib.auth.models import AnonymousUser
from django.utils.functional import lazy
from django.utils.timezone import get_current_timezone_name
from rest_framework import serializers

from ledger.access import Principal
from ledger.acts import inputs
from ledger.admin import names
from ledger.admin.member_fields import MemberField, question_about
from ledger.admin.time_zones import TimeField
from ledger.formats import limits

# Longer text gets a box of several lines.
LINE_CHARACTERS = 1000

# Whose permissions apply when a form looks up a name. The site sets it around every view.
reader: ContextVar[Principal | None] = ContextVar("reader_of_forms", default=None)


class ActForm(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._reader: Principal = reader.get() or AnonymousUser()
        for field in self.fields.values():
            if isinstance(field, MemberField) and names.may_read_members(self._reader):
                hint = "A member's name works too." if field.type_field else "Their name works too."
                field.help_text = f"{hint} {field.help_text}".strip()

    def clean(self) -> dict[str, Any]:
        """Names become ids. What was left empty is left out, so that the service's default applies."""
        given = self.cleaned_data
        for name, field in list(self.fields.items()):
            is_member = isinstance(field, MemberField) and (
                not field.type_field or given.get(field.type_field) == names.MEMBER
            )
            if is_member and given.get(name):
                self._find_member(name)
        return {name: value for name, value in given.items() if value not in (None, "")}

    def _find_member(self, name: str) -> None:
        """Unless the text is plainly an id, add a field that asks who is meant, and that must be answered."""
        if not (question := question_about(self.cleaned_data[name], self._reader)):
            return
        asking, order = f"{name}_meant", list(self.fields)
        self.fields[asking] = question
        self.order_fields([*order[: order.index(name) + 1], asking])
        # An answer that was given for other text is not among these, so the question is asked again.
        if (answer := self[asking].data) in question.answers:
            self.cleaned_data[name] = answer
        else:
            self.data = self.data.copy()  # type: ignore[attr-defined]
            self.data[self.add_prefix(asking)] = question.suggested
            self.add_error(asking, question.asks)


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
            options["label"] = lazy(lambda: f"{field.label} ({get_current_timezone_name()})", str)()
            return TimeField(**options)
        case inputs.MemberIdField():
            return MemberField(**options)
        case inputs.IdField() if field.source in names.TYPE_FIELDS:
            return MemberField(type_field=names.TYPE_FIELDS[field.source], **options)
        case inputs.IdField():
            return forms.CharField(max_length=limits.ID_CHARACTERS, **options)
    widget = forms.Textarea if (field.max_length or 0) > LINE_CHARACTERS else forms.TextInput
    return forms.CharField(max_length=field.max_length, widget=widget, **options)
