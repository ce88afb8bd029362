"""Permissions, and which built-in roles hold them. Each app declares its own."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from ledger.errors import Forbidden
from ledger.runtime.hooks import Registry

PLATFORM = "platform"
MODERATOR = "moderator"
PRIVACY_OFFICER = "privacy_officer"
AUDITOR = "auditor"
OPERATOR = "operator"
OWNER = "owner"

ROLES = {
    PLATFORM: "The community's own back end: appends facts, reads them back and files requests.",
    MODERATOR: "Works cases, acts, suspends, decides appeals and reviews quarantine.",
    PRIVACY_OFFICER: "Decides deletions, places holds and runs exports.",
    AUDITOR: "Reads everything and verifies. Changes nothing.",
    OPERATOR: "Runs replays, subscriptions, forks, archives and backups.",
    OWNER: "Does all of it, and manages roles and tokens.",
}

permissions: Registry[str] = Registry("permission")
held_by_role: dict[str, set[str]] = {role: set() for role in ROLES}


class Principal(Protocol):
    """A staff account, a token or a role."""

    def has_perm(self, perm: str) -> bool: ...


class RoleView(NamedTuple):
    """What a built-in role may see, for an outlet with no account of its own."""

    role: str

    def has_perm(self, perm: str) -> bool:
        return perm in held_by_role[self.role]


def permission(name: str, description: str, *, roles: Iterable[str] = (), reads_only: bool = False) -> str:
    """Declare `app_label.codename`. Owners hold every permission, and auditors each one that only reads."""
    permissions.add(name, description)
    for role in (*roles, OWNER, *([AUDITOR] if reads_only else [])):
        held_by_role[role].add(name)
    return name


def is_platform(principal: Principal) -> bool:
    return getattr(principal, "role", None) == PLATFORM


def require(principal: Principal, name: str) -> None:
    if not principal.has_perm(name):
        raise Forbidden(f"Your role lacks the permission {name}.")


APPEND = permission("ledger.append_events", "Append platform facts", roles=[PLATFORM])
READ_LOG = permission("ledger.view_log", "Read the feed, checkpoints and proofs", roles=ROLES, reads_only=True)
READ_PLATFORM_TYPES = permission(
    "ledger.view_platform_events", "Read the platform's own event types", roles=[PLATFORM], reads_only=True
)
READ_OPERATIONS = permission("ledger.view_operations", "Read operators' acts", roles=[OPERATOR], reads_only=True)
VERIFY = permission("ledger.verify", "Verify the ledger", roles=[OPERATOR], reads_only=True)
CHECK_STATE = permission("ledger.check_state", "Compare state with the ledger", roles=[OPERATOR], reads_only=True)
REPLAY = permission("ledger.replay", "Rebuild state from the ledger", roles=[OPERATOR])
