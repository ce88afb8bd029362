"""Members, staff, role bindings and tokens."""

from datetime import datetime
from typing import Annotated

from msgspec import UNSET, UnsetType

from ledger import access, registry
from ledger.payloads import Id, OptionalId, Payload, Personal
from ledger.registry import event

USER = "user"
STAFF = "identity.staff"
BINDING = "identity.binding"
TOKEN = "identity.token"  # noqa: S105

READ_SECURITY = access.permission("identity.view_security", "Read logins and rate-limit blocks", reads_only=True)
# Each block has an id of its own, so that none waits for another.
BLOCK = registry.aggregate("identity.block", read_permission=READ_SECURITY)


@event("user.registered", on=USER, says="registered", first=True, platform=True)
class UserRegistered(Payload):
    """A member joined."""

    username: Annotated[str | None, Personal("id")]
    email: Annotated[str | UnsetType | None, Personal("id")] = UNSET


@event("user.updated", on=USER, says="changed the profile", platform=True)
class UserUpdated(Payload):
    """A member's profile changed. An `email` that is left out stays as it was, and null removes it."""

    username: Annotated[str | None, Personal("id")]
    email: Annotated[str | UnsetType | None, Personal("id")] = UNSET


@event("identity.staff_created", on=STAFF, says="created the staff account", first=True)
class StaffCreated(Payload):
    """Somebody got an account for the admin."""

    username: Annotated[str | None, Personal("id")]


@event("role.bound", on=BINDING, says="granted the role", first=None)
class RoleBound(Payload):
    """A staff account got a role."""

    staff_id: Id
    role: Id


@event("identity.token_created", on=TOKEN, says="created the token", first=True)
class TokenCreated(Payload):
    """An API token was issued. Its secret is never in an event."""

    name: Id
    role: Id
    expires_at: datetime | None = None


@event("identity.token_revoked", on=TOKEN, says="revoked the token")
class TokenRevoked(Payload):
    """An API token stopped working."""


@event("rate_limit.blocked", on=BLOCK, says="ran into a rate limit", first=True)
class RateLimitBlocked(Payload):
    """A limit was passed. It is recorded once for each window, however many attempts follow."""

    scope: Id
    limit: int
    seconds: int
    # The member or staff account concerned, where there is one.
    about_id: OptionalId = None
