"""Members, staff, roles, tokens and logins."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from ledger import access, registry
from ledger.payloads import Id, MemberId, Moderated, OptionalId, Payload, Personal
from ledger.registry import event

USER = "user"
STAFF = "identity.staff"
ROLE = "identity.role"
BINDING = "identity.binding"
TOKEN = "identity.token"  # noqa: S105

READ_SECURITY = access.permission("identity.view_security", "Read logins and rate-limit blocks", reads_only=True)
# Each login, failure, logout and block has an id of its own, so that none waits for another.
LOGIN = registry.aggregate("identity.login", read_permission=READ_SECURITY)
BLOCK = registry.aggregate("identity.block", read_permission=READ_SECURITY)


OwnText = Annotated[str | UnsetType | None, Personal("id")]
LANGUAGE = Meta(pattern=r"^[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8}){0,3}$", examples=["pt-BR"])


class Profile(Payload):
    username: Annotated[str | None, Personal("id")]
    email: OwnText = UNSET
    display_name: OwnText = UNSET
    bio: OwnText = UNSET
    url: OwnText = UNSET
    # A tag such as `de` or `pt-BR`. It is kept in the clear, so it can be nothing else.
    language: Annotated[str, LANGUAGE] | UnsetType | None = UNSET


@event("user.registered", on=USER, says="registered", first=True, platform=True)
class UserRegistered(Profile):
    """A member joined."""


@event("user.updated", on=USER, says="changed the profile", platform=True)
class UserUpdated(Profile):
    """A member's profile changed. A field that is left out stays as it was, and null removes it."""


@event("user.merged", on=USER, says="merged the account", first=None, platform=True, shared_name=True)
class UserMerged(Payload):
    """The account became part of another. From now on both ids are one person."""

    gates_read_it = True

    into_user_id: MemberId


@event("user.deleted", on=USER, says="closed the account", first=None, platform=True, shared_name=True)
class UserDeleted(Payload):
    """The account was closed on the platform. The member's data stays until they are erased."""


@event("moderation.profile_hidden", on=USER, says="hid the profile")
class ProfileHidden(Moderated):
    """A moderator hid a member's display name and bio."""


@event("moderation.profile_restored", on=USER, says="restored the profile")
class ProfileRestored(Moderated):
    """A member's display name and bio are no longer hidden."""


@event("identity.staff_created", on=STAFF, says="created the staff account", first=True)
class StaffCreated(Payload):
    """Somebody got an account for the admin."""

    username: Annotated[str | None, Personal("id")]


@event("identity.staff_deactivated", on=STAFF, says="deactivated the staff account")
class StaffDeactivated(Payload):
    """An account can no longer log in, and its sessions ended."""


@event("identity.staff_reactivated", on=STAFF, says="reactivated the staff account")
class StaffReactivated(Payload):
    """An account can log in again, with the roles that it had."""


@event("identity.staff_erased", on=STAFF, says="erased the staff account")
class StaffErased(Payload):
    """A former staff member's name and secrets were destroyed."""


@event("identity.password_changed", on=STAFF, says="changed their password")
class PasswordChanged(Payload):
    """An account's holder chose a new password."""


@event("identity.password_reset", on=STAFF, says="reset the password")
class PasswordReset(Payload):
    """An account got a new password without giving the old one."""


@event("identity.totp_enabled", on=STAFF, says="turned on two-step login")
class TotpEnabled(Payload):
    """Logging in now takes a one-time code too. Its secret is never in an event."""


@event("identity.totp_disabled", on=STAFF, says="turned off two-step login")
class TotpDisabled(Payload):
    """Logging in no longer takes a one-time code."""


@event("identity.time_zone_set", on=STAFF, says="set their time zone")
class TimeZoneSet(Payload):
    """An account's holder chose the zone in which the admin shows and reads times, by its IANA name."""

    time_zone: Id


@event("role.defined", on=ROLE, says="defined the role", first=None)
class RoleDefined(Payload):
    """A role was added to the catalog. Its name is its id."""

    permissions: list[str]
    description: Annotated[str | None, Personal()] = None


@event("role.changed", on=ROLE, says="changed the role")
class RoleChanged(Payload):
    """A role's permissions and description were replaced, for everybody who holds it."""

    permissions: list[str]
    description: Annotated[str | None, Personal()] = None


@event("role.retired", on=ROLE, says="retired the role")
class RoleRetired(Payload):
    """A role that nobody held left the catalog."""


@event("role.bound", on=BINDING, says="granted the role", first=None)
class RoleBound(Payload):
    """A staff account got a role."""

    staff_id: Id
    role: Id


@event("role.unbound", on=BINDING, says="took away the role")
class RoleUnbound(Payload):
    """A staff account lost a role."""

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


@event("identity.logged_in", on=LOGIN, says="logged in", first=True)
class LoggedIn(Payload):
    """A staff account opened a session. `source` stands for the network address, and changes each day."""

    staff_id: Id
    source: Id
    with_code: bool


Failure = Literal["unknown_name", "wrong_password", "wrong_code", "deactivated"]


@event("identity.login_failed", on=LOGIN, says="refused a login", first=True)
class LoginFailed(Payload):
    """A login was refused. What was typed is never kept: `staff_id` is null unless the name was an account's."""

    staff_id: OptionalId
    source: Id
    reason: Failure


@event("identity.logged_out", on=LOGIN, says="logged out", first=True)
class LoggedOut(Payload):
    """A staff account closed its session."""

    staff_id: Id


@event("rate_limit.blocked", on=BLOCK, says="hit a rate limit", first=True)
class RateLimitBlocked(Payload):
    """A limit was passed. It is recorded once for each window, however many attempts follow."""

    scope: Id
    limit: int
    seconds: int
    # The member or staff account concerned, where there is one.
    about_id: OptionalId = None
