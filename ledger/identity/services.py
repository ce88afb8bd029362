"""Staff accounts and API tokens."""

import secrets
from datetime import datetime
from hashlib import sha256

from django.db import transaction
from django.utils import timezone

from ledger import access, db, entities, locks
from ledger.errors import Invalid, InvalidTransition, NotAuthenticated
from ledger.identity import events
from ledger.identity.models import Staff, StaffSecret, Token, TokenSecret
from ledger.ids import checked_id, new_id
from ledger.recorder import WorkflowEvent, record

SQL = db.queries(__file__, "tokens")


@transaction.atomic
def create_staff(*, username: str, password: str, roles: list[str]) -> Staff:
    username = checked_id(username, "username")
    locks.serialize("staff")
    if Staff.objects.filter(username__iexact=username).exists():
        raise InvalidTransition("Another account has this name.", field="username")
    staff_id = f"staff:{new_id()}"
    bindings = [WorkflowEvent(f"{staff_id}:{role}", events.RoleBound(staff_id, _known(role))) for role in roles]
    record(WorkflowEvent(staff_id, events.StaffCreated(username)), *bindings)
    staff = entities.get(Staff, staff_id)
    staff.set_password(password)
    return staff


@transaction.atomic
def create_first_owner() -> tuple[str, str] | None:
    """On a first start, the new owner's name and password."""
    locks.serialize("staff")
    if StaffSecret.objects.exists():
        return None
    password = secrets.token_urlsafe(15)
    return str(create_staff(username="owner", password=password, roles=[access.OWNER])), password


@transaction.atomic
def create_token(*, name: str, role: str, expires_at: datetime | None = None) -> tuple[Token, str]:
    """The token, and its secret, which nothing can show again."""
    token_id, secret = f"token:{new_id()}", f"ml_{secrets.token_urlsafe(32)}"
    record(WorkflowEvent(token_id, events.TokenCreated(checked_id(name, "name"), _known(role), expires_at)))
    TokenSecret.objects.create(digest=sha256(secret.encode()).digest(), token_id=token_id)
    return entities.get(Token, token_id), secret


@transaction.atomic
def revoke_token(*, token_id: str) -> Token:
    if entities.lock(Token, token_id).revoked:
        raise InvalidTransition("The token is already revoked.")
    record(WorkflowEvent(token_id, events.TokenRevoked()))
    return entities.get(Token, token_id)


def authenticate_token(secret: bytes) -> Token:
    for token_id, name, role, expires_at, revoked in db.rows(SQL["by_digest"], [sha256(secret).digest()], hot=True):
        # With its row gone, the token is folded from the ledger: it is needed to ask for the replay.
        token = (
            Token(id=token_id, name=name, role=role, expires_at=expires_at, revoked=revoked)
            if role
            else entities.find(Token, token_id)
        )
        if token and token.works_at(timezone.now()):
            return token
    raise NotAuthenticated("The token is unknown, expired or revoked.")


def _known(role: str) -> str:
    if role not in access.ROLES:
        raise Invalid(f"There is no such role. Choose from: {', '.join(access.ROLES)}.", field="role")
    return role
