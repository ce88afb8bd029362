"""What changes staff accounts, roles and tokens, and what each act asks for.

A service that makes a password or a token sets it as `shown_once` on its result. Nothing can show it again.
"""

from datetime import datetime
from itertools import groupby
from typing import Any

from django import forms
from rest_framework import serializers as s

from ledger import access
from ledger.acts import Act
from ledger.acts.inputs import OPTIONAL, IdField, Input, MomentField, PersonalText, VersionField
from ledger.identity import services
from ledger.identity.authority import DEFINE_ROLES, GRANT_ROLES, MANAGE_STAFF, MANAGE_TOKENS, catalog
from ledger.identity.models import OWN_ACCOUNT, Staff, Token


def _described_roles() -> list[tuple[str, str]]:
    return [(role.id, f"{role}: {role.description}" if role.description else role.id) for role in catalog()]


def _permissions() -> list[Any]:
    names = sorted(access.permissions.keys() - {OWN_ACCOUNT})
    return [
        (app_label.capitalize(), sorted(((name, access.permissions[name]) for name in group), key=lambda pair: pair[1]))
        for app_label, group in groupby(names, lambda name: name.partition(".")[0])
    ]


class Checkboxes(forms.CheckboxSelectMultiple):
    class Media:
        css = {"all": ["identity/identity.css"]}

    def __init__(self) -> None:
        super().__init__({"class": "identity-choices"})


class NewStaff(Input):
    username = PersonalText(style={"form": forms.CharField()})
    roles = s.ListField(
        child=s.CharField(),
        default=list,
        style={"form": forms.MultipleChoiceField(choices=_described_roles, required=False, widget=Checkboxes)},
    )


class RoleName(Input):
    role = IdField(
        style={
            "form": forms.ChoiceField(choices=lambda: [("", "Choose…"), *((role.id, role.id) for role in catalog())])
        }
    )


READING_TOO = (
    "A permission to act does not open its pages or show them in the menu. Also tick the one that reads them: "
    "“Read subscribers and dead letters” for webhooks, “List forks” for forks, “Read operators' acts” for backups, "
    "the archive and keys, “Compare state with the ledger” for replays, and likewise for the rest."
)


class RoleContents(Input):
    description = PersonalText(max_length=500, required=False, allow_blank=True)
    permissions = s.ListField(
        child=s.CharField(),
        help_text="The owner role lists all that there are.",
        style={"form": forms.MultipleChoiceField(choices=_permissions, widget=Checkboxes, help_text=READING_TOO)},
    )


class NewRole(RoleContents):
    name = IdField(help_text="Small letters, digits and underscores, such as trainee_moderator.")


class ChangedRole(RoleContents):
    expected_version = VersionField(source="version")


class NewToken(RoleName):
    name = IdField(help_text="What will use it. The name is kept for good, so leave people's names out.")
    expires_at = MomentField(label="Expires", **OPTIONAL)


def _with_password(service: Any) -> Any:
    """Wrap a service so that it generates a password, shown once, unless the caller gave one."""

    def run(*, password: str | None = None, **given: Any) -> Staff:
        made = password or services.new_password()
        staff = service(password=made, **given)
        if not password:
            staff.shown_once = made
        return staff

    return run


def _create_token(*, name: str, role: str, expires_at: datetime | None = None) -> Token:
    token, secret = services.create_token(
        name=name, role=role, expires_at=services.still_to_come(expires_at, "expires_at")
    )
    token.shown_once = secret  # type: ignore[attr-defined]
    return token


ADD_STAFF = Act(
    "add",
    "Add a staff account",
    MANAGE_STAFF,
    _with_password(services.create_staff),
    NewStaff,
    status=201,
    done="Account added.",
)
GRANT_ROLE = Act(
    "grant-role",
    "Grant a role",
    GRANT_ROLES,
    services.grant_role,
    RoleName,
    "staff_id",
    done="Role granted.",
    when=lambda staff: staff.is_active,
)
TAKE_ROLE = Act(
    "take-role",
    "Take away",
    GRANT_ROLES,
    services.take_role,
    RoleName,
    "staff_id",
    explanation="The account loses the role at once.",
    asks=(),
    done="Role taken away.",
    dangerous=True,
)
RESET_PASSWORD = Act(
    "reset-password",
    "Reset the password",
    MANAGE_STAFF,
    _with_password(services.reset_password),
    subject="staff_id",
    explanation="This ends the account's sessions and lifts its lockout.",
    done="Password reset.",
    when=lambda staff: staff.is_active,
)
RESET_TOTP = Act(
    "reset-totp",
    "Turn off two-step login",
    MANAGE_STAFF,
    services.reset_totp,
    subject="staff_id",
    explanation="For somebody who lost their authenticator. Make sure that it is really they who ask.",
    done="Two-step login is off.",
    when=lambda staff: staff.totp_enabled,
)
DEACTIVATE = Act(
    "deactivate",
    "Deactivate",
    MANAGE_STAFF,
    services.deactivate_staff,
    subject="staff_id",
    explanation="They are logged out and cannot log in. The tokens that they issued are revoked, except the "
    "platform's, which their page then lists for you to replace.",
    done="Account deactivated.",
    when=lambda staff: staff.is_active,
    dangerous=True,
)
REACTIVATE = Act(
    "reactivate",
    "Reactivate",
    MANAGE_STAFF,
    services.reactivate_staff,
    subject="staff_id",
    explanation="They can log in again, with the password and the roles that they had.",
    done="Account reactivated.",
    when=lambda staff: not staff.is_active and staff.username is not None,
)
DEFINE_ROLE = Act(
    "define",
    "Define a role",
    DEFINE_ROLES,
    services.define_role,
    NewRole,
    status=201,
    asks=("name", "description", "permissions"),
    done="Role defined.",
)
CHANGE_ROLE = Act(
    "change",
    "Change the role",
    DEFINE_ROLES,
    services.change_role,
    ChangedRole,
    "name",
    explanation="The change applies at once to every account and token with this role.",
    done="Role changed.",
    when=lambda role: not role.retired,
)
RETIRE_ROLE = Act(
    "retire",
    "Retire",
    DEFINE_ROLES,
    services.retire_role,
    subject="name",
    explanation="It leaves the catalog. Its history stays.",
    done="Role retired.",
    when=lambda role: not role.retired,
    dangerous=True,
)
ISSUE_TOKEN = Act(
    "issue", "Issue a token", MANAGE_TOKENS, _create_token, NewToken, status=201, asks=("name", "role", "expires_at")
)
REVOKE_TOKEN = Act(
    "revoke",
    "Revoke",
    MANAGE_TOKENS,
    services.revoke_token,
    subject="token_id",
    explanation="It stops working at once, and for good.",
    done="Token revoked.",
    when=lambda token: not token.revoked,
    dangerous=True,
)
