"""Changes of access. Each is checked against what its caller in `ledger.runtime.context` holds."""

from ledger.identity.services.roles import change_role, define_role, grant_role, retire_role, take_role
from ledger.identity.services.staff import (
    change_own_password,
    create_first_owner,
    create_staff,
    deactivate_staff,
    reactivate_staff,
    reset_password,
    reset_totp,
)
from ledger.identity.services.tokens import authenticate_token, create_token, revoke_token

__all__ = [
    "authenticate_token",
    "change_own_password",
    "change_role",
    "create_first_owner",
    "create_staff",
    "create_token",
    "deactivate_staff",
    "define_role",
    "grant_role",
    "reactivate_staff",
    "reset_password",
    "reset_totp",
    "retire_role",
    "revoke_token",
    "take_role",
]
