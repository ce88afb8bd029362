"""Who may change access: nobody grants, or takes over, more than they hold."""

from collections.abc import Collection

from ledger import access, entities
from ledger.db import locks
from ledger.errors import Forbidden, Invalid, InvalidTransition
from ledger.identity.models import Role, RoleBinding, Staff, StaffSecret, Token, permissions_of
from ledger.runtime import context

MANAGE_STAFF = access.permission("identity.manage_staff", "Add, deactivate and reset staff accounts")
GRANT_ROLES = access.permission("identity.grant_roles", "Grant roles and take them away")
DEFINE_ROLES = access.permission("identity.define_roles", "Define, change and retire roles")
MANAGE_TOKENS = access.permission("identity.manage_tokens", "Issue and revoke API tokens")


# These callers can reach the database directly, so no permission check could restrict them.
_UNLIMITED = ("system:cli", "system:demo")


def current_caller() -> Staff | Token | None:
    """The account or token that is acting, as it is now, or None for the command line. Anything else is refused."""
    caller_id = context.current().recorded_by
    if caller_id.startswith("staff:"):
        return entities.get(Staff, caller_id)
    if caller_id.startswith("token:"):
        return entities.get(Token, caller_id)
    if caller_id not in _UNLIMITED:
        raise Forbidden("This needs a staff account, a token or the command line, and none is acting.")
    return None


class Authority:
    """What the current caller holds. Making one takes the lock that puts all changes of access in order.

    The caller is read after the lock, so one who has just lost a role cannot still use it.
    """

    def __init__(self, permission: str) -> None:
        locks.serialize("access")
        self._caller = current_caller()
        self.require(permission)

    def require(self, permission: str) -> None:
        if self._caller:
            access.require(self._caller, permission)

    def cover_permissions(self, permissions: Collection[str], *, field: str | None = None) -> None:
        # A permission that no installed app declares any more allows nothing.
        for name in sorted(access.permissions.keys() & permissions):
            if self._caller and not self._caller.has_perm(name):
                raise Forbidden(f"This involves the permission {name}, which you do not hold.", field=field)

    def cover_roles(self, roles: Collection[str], *, field: str | None = None) -> None:
        # An owner also holds whatever a later release adds, so no list of permissions equals it.
        if self._caller and access.OWNER in roles and access.OWNER not in self._caller.roles:
            raise Forbidden("This involves the owner role, which you do not hold.", field=field)
        self.cover_permissions(set().union(*map(permissions_of, roles)), field=field)

    def over(self, staff_id: str) -> Staff:
        """An account that holds nothing which the caller lacks."""
        staff = entities.get(Staff, staff_id)
        self.cover_roles(staff.roles)
        return staff

    def over_another(self, staff_id: str) -> Staff:
        """As `over`, but refuses the caller's own account: changing that takes the current password."""
        if self._caller and self._caller.id == staff_id:
            raise Forbidden("Change your own login under “Your account”.")
        return self.over(staff_id)


def built_in(name: str) -> Role:
    return Role(id=name, description=access.ROLES[name], permissions=sorted(access.held_by_role[name]))


def catalog() -> list[Role]:
    """The roles that can be granted: the built-in ones, which have no rows, and then the installation's own."""
    return [*map(built_in, access.ROLES), *Role.objects.filter(retired=False).order_by("id")]


def known_role(role: str) -> str:
    if role not in access.ROLES and not ((defined := entities.find(Role, role)) and not defined.retired):
        raise Invalid(f"There is no such role. Choose from: {', '.join(map(str, catalog()))}.", field="role")
    return role


def keep_an_owner(leaving: Staff) -> None:
    """Refuse if no other owner could log in. The caller holds an `Authority`."""
    if leaving.is_active and access.OWNER in leaving.roles:
        bound = entities.where(RoleBinding.of_role, [access.OWNER])
        others = [each.staff_id for each in bound if each.staff_id != leaving.id]
        active = [staff_id for staff_id in others if entities.get(Staff, staff_id).is_active]
        if not StaffSecret.objects.filter(staff_id__in=active).exists():
            raise InvalidTransition("This is the last owner. Make somebody else an owner first.")
