"""API tokens."""

import secrets
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256
from typing import cast

from django.utils import timezone

from ledger import access, db, entities
from ledger.errors import Invalid, InvalidTransition, NotAuthenticated
from ledger.formats.ids import checked_id, new_id
from ledger.identity import events
from ledger.identity.authority import MANAGE_TOKENS, Authority, known_role
from ledger.identity.models import Staff, Token, TokenSecret
from ledger.recorder import WorkflowEvent, record, unit_of_work
from ledger.state import state_tables
from ledger.store import heads

SQL = db.queries(__file__, "tokens", head=heads.COLUMNS)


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
