"""Changes to staff accounts, roles and tokens. Each is checked against what the acting caller holds."""

import re
import secrets
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from functools import cache
from hashlib import sha256
from typing import cast
from zoneinfo import available_timezones

from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.utils import timezone

from ledger import access, db, entities
from ledger.db import locks
from ledger.errors import Invalid, InvalidTransition, NotAuthenticated, VersionConflict
from ledger.formats.ids import check_text, checked_id, new_id, printable
from ledger.identity import accounts, events, groups, logins, totp
from ledger.identity.authority import (
    DEFINE_ROLES,
    GRANT_ROLES,
    MANAGE_STAFF,
    MANAGE_TOKENS,
    Authority,
    catalog,
    keep_an_owner,
    known_role,
)
from ledger.identity.models import Role, RoleBinding, Staff, StaffSecret, Token, TokenSecret
from ledger.recorder import WorkflowEvent, record, unit_of_work
from ledger.state import state_tables
from ledger.store import heads

SQL = db.queries(__file__, "tokens", head=heads.COLUMNS)
NAME_CHARACTERS = 150
_NAME = re.compile(r"[a-z][a-z0-9_]{0,49}")
# The admin's own path for a list's "add" page would hide a role of this name.
_TAKEN = ("add", "do", *access.ROLES)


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
    revoke_outgrown(staff)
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


@unit_of_work
def define_role(*, name: str, permissions: Collection[str], description: str = "") -> Role:
    Authority(DEFINE_ROLES).cover_permissions(permissions, field="permissions")
    if not _NAME.fullmatch(name):
        raise Invalid("Use up to 50 small letters, digits and underscores, and start with a letter.", field="name")
    existing = entities.lock_or_none(Role, name)
    if name in _TAKEN or (existing and not existing.retired):
        raise InvalidTransition("This name is taken.", field="name")
    record(WorkflowEvent(name, events.RoleDefined(_declared(permissions), description or None)))
    return entities.get(Role, name)


@unit_of_work
def change_role(*, name: str, permissions: Collection[str], description: str = "", version: int | None = None) -> Role:
    """`version` is the one that the caller looked at."""
    authority = Authority(DEFINE_ROLES)
    role = _in_catalog(name)
    authority.cover_permissions({*role.permissions, *permissions}, field="permissions")
    if version not in (None, role.version):
        raise VersionConflict("Somebody changed the role meanwhile. Open it again.", current_version=role.version)
    record(WorkflowEvent(name, events.RoleChanged(_declared(permissions), description or None)))
    for staff in accounts.everyone():
        if name in staff.roles:
            revoke_outgrown(staff)
    return entities.get(Role, name)


@unit_of_work
def retire_role(*, name: str) -> Role:
    authority = Authority(DEFINE_ROLES)
    authority.cover_permissions(_in_catalog(name).permissions)
    working = [token for token in entities.where(Token.of_role, [name]) if token.works_at(timezone.now())]
    bound = entities.where(RoleBinding.of_role, [name])
    if working or bound:
        raise InvalidTransition("The role is in use. Take it from its staff and revoke its tokens first.")
    record(WorkflowEvent(name, events.RoleRetired()))
    return entities.get(Role, name)


@unit_of_work
def grant_role(*, staff_id: str, role: str) -> Staff:
    Authority(GRANT_ROLES).cover_roles([known_role(role)], field="role")
    staff = entities.get(Staff, staff_id, field="staff_id")
    if not staff.is_active:
        raise InvalidTransition("The account is deactivated.")
    if role in staff.roles:
        raise InvalidTransition("The account already has this role.", field="role")
    record(WorkflowEvent(RoleBinding.id_for(staff_id, role), events.RoleBound(staff_id, role)))
    return entities.get(Staff, staff_id)


@unit_of_work
def take_role(*, staff_id: str, role: str) -> Staff:
    staff = Authority(GRANT_ROLES).over(staff_id)
    if role not in staff.roles:
        raise InvalidTransition("The account does not have this role.", field="role")
    if role == access.OWNER:
        keep_an_owner(staff)
    record(WorkflowEvent(RoleBinding.id_for(staff_id, role), events.RoleUnbound(staff_id, role)))
    staff = entities.get(Staff, staff_id)
    revoke_outgrown(staff)
    return staff


@unit_of_work
def refresh_groups() -> None:
    """Make Django's groups match the roles. A release or plain SQL can change either without an event."""
    locks.serialize("access")
    groups.mirror({role.id: role.permissions for role in catalog()})
    groups.remove(list(Role.objects.filter(retired=True).values_list("id", flat=True)))


def _in_catalog(name: str) -> Role:
    if name in access.ROLES:
        raise InvalidTransition("A built-in role cannot be changed. Define another.")
    role = entities.lock(Role, name)
    if role.retired:
        raise InvalidTransition("The role is retired.")
    return role


def _declared(permissions: Collection[str]) -> list[str]:
    if unknown := set(permissions) - access.permissions.keys():
        raise Invalid(f"There is no permission {printable(min(unknown))}.", field="permissions")
    return sorted(set(permissions))


@unit_of_work
def create_token(*, name: str, role: str, expires_at: datetime | None = None) -> tuple[Token, str]:
    """The token, and its secret, which nothing can show again."""
    Authority(MANAGE_TOKENS).cover_roles([known_role(role)], field="role")
    token_id, secret = f"token:{new_id()}", f"ml_{secrets.token_urlsafe(32)}"
    record(WorkflowEvent(token_id, events.TokenCreated(checked_id(name, "name"), role, expires_at)))
    TokenSecret.objects.create(digest=sha256(secret.encode()).digest(), token_id=token_id)
    return entities.get(Token, token_id), secret


def still_to_come(expires_at: datetime | None, field: str) -> datetime | None:
    if expires_at and expires_at <= timezone.now():
        raise Invalid("Is in the past, so the token would never work.", field=field)
    return expires_at


@unit_of_work
def revoke_token(*, token_id: str) -> Token:
    authority = Authority(MANAGE_TOKENS)
    token = entities.lock(Token, token_id)
    authority.cover_roles(token.roles)
    if token.revoked:
        raise InvalidTransition("The token is already revoked.")
    record(WorkflowEvent(token_id, events.TokenRevoked()))
    return entities.get(Token, token_id)


def issued_by(issuer_id: str) -> list[Token]:
    """The working tokens that an account issued, itself or through its other tokens."""
    token_ids = TokenSecret.objects.values_list("token_id", flat=True)
    found = entities.find_all((events.TOKEN, token_id) for token_id in token_ids)
    by_issuer = defaultdict(list)
    for token in cast("Iterable[Token]", found.values()):
        by_issuer[token.issued_by].append(token)
    theirs = by_issuer.pop(issuer_id, [])
    for token in theirs:
        theirs.extend(by_issuer.pop(token.id, []))
    return sorted((token for token in theirs if token.works_at(timezone.now())), key=lambda token: token.id)


def revoke_outgrown(staff: Staff) -> None:
    """Revoke the account's tokens that may do more than it now can. The caller holds the lock on access.

    The platform's stay, because the community's site would stop working.
    """
    is_owner = staff.is_active and access.OWNER in staff.roles
    for token in [] if is_owner else issued_by(staff.id):
        is_covered = staff.is_active and token.role != access.OWNER and staff.has_perms(token.permissions)
        if not (is_covered or token.role == access.PLATFORM):
            record(WorkflowEvent(token.id, events.TokenRevoked()))


def authenticate_token(secret: bytes) -> Token:
    rows = state_tables.load_with_heads((SQL["by_digest"], [sha256(secret).digest()]), [Token], locking=False, hot=True)
    for token in cast("Iterable[Token]", entities.in_step(rows).values()):
        if token.works_at(timezone.now()):
            return token
    raise NotAuthenticated("The token is unknown, expired or revoked.")
