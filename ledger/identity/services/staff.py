"""Staff accounts, from their first password to their deactivation."""

import secrets
import unicodedata
from collections.abc import Collection
from functools import cache
from zoneinfo import available_timezones

from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from ledger import access, entities
from ledger.errors import Invalid, InvalidTransition
from ledger.formats.ids import check_text, new_id
from ledger.identity import accounts, events, logins, totp
from ledger.identity.authority import GRANT_ROLES, MANAGE_STAFF, Authority, keep_an_owner, known_role
from ledger.identity.models import RoleBinding, Staff, StaffSecret
from ledger.identity.services import tokens
from ledger.recorder import WorkflowEvent, record, unit_of_work

NAME_CHARACTERS = 150


def new_password() -> str:
    return secrets.token_urlsafe(15)


@unit_of_work
def create_staff(*, username: str, password: str, roles: Collection[str]) -> Staff:
    authority = Authority(MANAGE_STAFF)
    if roles:
        authority.require(GRANT_ROLES)
        authority.cover_roles([known_role(role) for role in roles], field="roles")
    username = unicodedata.normalize("NFKC", username).strip()
    if not (0 < len(username) <= NAME_CHARACTERS and username.isprintable()):
        raise Invalid(f"Must be 1 to {NAME_CHARACTERS} printable characters.", field="username")
    if accounts.find(username):
        raise InvalidTransition("Another account has this name.", field="username")
    staff_id = f"staff:{new_id()}"
    _store_password(staff_id, password)
    bindings = [
        WorkflowEvent(RoleBinding.id_for(staff_id, role), events.RoleBound(staff_id, role))
        for role in dict.fromkeys(roles)
    ]
    record(WorkflowEvent(staff_id, events.StaffCreated(username)), *bindings)
    return entities.get(Staff, staff_id)


@unit_of_work
def create_first_owner() -> tuple[str, str] | None:
    """On a first start, the new owner's name and password."""
    Authority(MANAGE_STAFF)
    if accounts.everyone():
        return None
    password = new_password()
    return str(create_staff(username="owner", password=password, roles=[access.OWNER])), password


@unit_of_work
def deactivate_staff(*, staff_id: str) -> Staff:
    staff = Authority(MANAGE_STAFF).over(staff_id)
    if not staff.is_active:
        raise InvalidTransition("The account is already deactivated.")
    keep_an_owner(staff)
    record(WorkflowEvent(staff_id, events.StaffDeactivated()))
    accounts.end_sessions(staff_id)
    staff = entities.get(Staff, staff_id)
    tokens.revoke_outgrown(staff)
    return staff


@unit_of_work
def reactivate_staff(*, staff_id: str) -> Staff:
    if _not_erased(Authority(MANAGE_STAFF).over(staff_id)).is_active:
        raise InvalidTransition("The account is already active.")
    record(WorkflowEvent(staff_id, events.StaffReactivated()))
    return entities.get(Staff, staff_id)


@unit_of_work
def reset_password(*, staff_id: str, password: str) -> Staff:
    staff = _not_erased(Authority(MANAGE_STAFF).over_another(staff_id))
    record(WorkflowEvent(staff_id, events.PasswordReset()))
    _store_password(staff_id, password)
    accounts.end_sessions(staff_id)
    logins.lift_lockout(staff)
    return entities.get(Staff, staff_id)


@unit_of_work
def reset_totp(*, staff_id: str) -> Staff:
    """For somebody who lost their authenticator."""
    staff = Authority(MANAGE_STAFF).over_another(staff_id)
    totp.disable(staff)
    accounts.end_sessions(staff_id)
    logins.lift_lockout(staff)
    return entities.get(Staff, staff_id)


@unit_of_work
def change_own_password(*, staff: Staff, password: str) -> None:
    """The caller has checked the current password against `staff`."""
    if entities.lock(Staff, staff.id).password != staff.password:
        raise InvalidTransition("The password was changed meanwhile.")
    record(WorkflowEvent(staff.id, events.PasswordChanged()))
    staff.password = _store_password(staff.id, password)


@cache
def time_zones() -> list[str]:
    """UTC, and the zones that are named for a place. The sign in a name such as Etc/GMT+5 misleads."""
    return ["UTC", *sorted(name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))]


@unit_of_work
def set_own_time_zone(*, staff: Staff, time_zone: str) -> None:
    if time_zone not in time_zones():
        raise Invalid("There is no such time zone.", field="time_zone")
    if entities.lock(Staff, staff.id).time_zone != time_zone:
        record(WorkflowEvent(staff.id, events.TimeZoneSet(time_zone)))


def _store_password(staff_id: str, password: str) -> str:
    check_text(password, "password")
    try:
        validate_password(password)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages), field="password") from None
    return StaffSecret.objects.update_or_create({"password": make_password(password)}, staff_id=staff_id)[0].password


def _not_erased(staff: Staff) -> Staff:
    if staff.username is None:
        raise InvalidTransition("The account is erased.")
    return staff
