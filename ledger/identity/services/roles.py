"""The role catalog, and who holds each role."""

import re
from collections.abc import Collection

from django.utils import timezone

from ledger import access, entities
from ledger.db import locks
from ledger.errors import Invalid, InvalidTransition, VersionConflict
from ledger.formats.ids import printable
from ledger.identity import accounts, events, groups
from ledger.identity.authority import DEFINE_ROLES, GRANT_ROLES, Authority, catalog, keep_an_owner, known_role
from ledger.identity.models import Role, RoleBinding, Staff, Token
from ledger.identity.services import tokens
from ledger.recorder import WorkflowEvent, record, unit_of_work

_NAME = re.compile(r"[a-z][a-z0-9_]{0,49}")
# The admin's own path for a list's "add" page would hide a role of this name.
_TAKEN = ("add", "do", *access.ROLES)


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
            tokens.revoke_outgrown(staff)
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
    tokens.revoke_outgrown(staff)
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
