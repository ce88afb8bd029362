from itertools import groupby
from typing import Any

from django import forms

from ledger import access
from ledger.identity.authority import role_names
from ledger.identity.models import OWN_ACCOUNT, Role, Staff


def _roles() -> list[tuple[str, str]]:
    return [(name, name) for name in role_names()]


def _described_roles() -> list[tuple[str, str]]:
    about = access.ROLES | dict(Role.objects.values_list("id", "description"))
    return [(name, f"{name}: {about[name]}" if about[name] else name) for name in role_names()]


def _permissions() -> list[Any]:
    names = sorted(access.permissions.keys() - {OWN_ACCOUNT})
    return [
        (app_label.capitalize(), sorted(((name, access.permissions[name]) for name in group), key=lambda pair: pair[1]))
        for app_label, group in groupby(names, lambda name: name.partition(".")[0])
    ]


def _active_staff() -> list[Any]:
    return [("", "Choose…"), *Staff.objects.filter(is_active=True).order_by("username").values_list("id", "username")]


class Checkboxes(forms.CheckboxSelectMultiple):
    class Media:
        css = {"all": ["identity/identity.css"]}

    def __init__(self) -> None:
        super().__init__({"class": "identity-choices"})


class PasswordChoice(forms.Form):
    password = forms.CharField(
        required=False,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Leave it empty to have one generated and shown once.",
    )


class RoleChoice(forms.Form):
    role = forms.ChoiceField(choices=lambda: [("", "Choose…"), *_roles()])


class NewStaff(PasswordChoice):
    field_order = ["username"]
    username = forms.CharField()
    roles = forms.MultipleChoiceField(choices=_described_roles, required=False, widget=Checkboxes)


class NewBinding(RoleChoice):
    field_order = ["staff_id"]
    staff_id = forms.ChoiceField(label="Staff account", choices=_active_staff)


class NewToken(RoleChoice):
    field_order = ["name"]
    name = forms.CharField(help_text="What will use it. The name is kept for good, so leave people's names out.")
    expires_at = forms.DateTimeField(
        label="Expires (UTC)", required=False, widget=forms.DateTimeInput({"type": "datetime-local"})
    )


class RoleContents(forms.Form):
    description = forms.CharField(required=False, max_length=500)
    permissions = forms.MultipleChoiceField(choices=_permissions, widget=Checkboxes)


class NewRole(RoleContents):
    field_order = ["name"]
    name = forms.CharField(help_text="Small letters, digits and underscores, such as trainee_moderator.")


class ChangedRole(RoleContents):
    version = forms.IntegerField(widget=forms.HiddenInput)
