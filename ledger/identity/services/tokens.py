"""API tokens."""

import secrets
from datetime import datetime
from hashlib import sha256

from django.db import transaction
from django.utils import timezone

from ledger import access, db, entities
from ledger.errors import Invalid, InvalidTransition, NotAuthenticated
from ledger.identity import events
from ledger.identity.authority import MANAGE_TOKENS, Authority
from ledger.identity.models import Token, TokenSecret
from ledger.identity.services.roles import known
from ledger.ids import checked_id, new_id
from ledger.recorder import WorkflowEvent, record

SQL = db.queries(__file__, "tokens")


@transaction.atomic
def create_token(*, name: str, role: str, expires_at: datetime | None = None) -> tuple[Token, str]:
    """The token, and its secret, which nothing can show again."""
    Authority(MANAGE_TOKENS).cover_roles([known(role)], field="role")
    token_id, secret = f"token:{new_id()}", f"ml_{secrets.token_urlsafe(32)}"
    record(WorkflowEvent(token_id, events.TokenCreated(checked_id(name, "name"), role, expires_at)))
    TokenSecret.objects.create(digest=sha256(secret.encode()).digest(), token_id=token_id)
    return entities.get(Token, token_id), secret


def still_to_come(expires_at: datetime | None, field: str) -> datetime | None:
    if expires_at and expires_at <= timezone.now():
        raise Invalid("Is in the past, so the token would never work.", field=field)
    return expires_at


@transaction.atomic
def revoke_token(*, token_id: str) -> Token:
    authority = Authority(MANAGE_TOKENS)
    token = entities.lock(Token, token_id)
    authority.cover_roles(token.roles)
    if token.revoked:
        raise InvalidTransition("The token is already revoked.")
    record(WorkflowEvent(token_id, events.TokenRevoked()))
    return entities.get(Token, token_id)


def authenticate_token(secret: bytes) -> Token:
    found = db.rows(SQL["by_digest"], [sha256(secret).digest()], hot=True)
    for token_id, name, role, expires_at, revoked, defined in found:
        # With its row gone, the token is folded from the ledger: it is needed to ask for the replay.
        token = (
            Token(id=token_id, name=name, role=role, expires_at=expires_at, revoked=revoked)
            if role
            else entities.find(Token, token_id)
        )
        if token and token.works_at(timezone.now()):
            if defined is not None and role not in access.ROLES:
                token.permissions = set(defined)
            return token
    raise NotAuthenticated("The token is unknown, expired or revoked.")
