"""Every way that the ledger says no. A class's docstring is its default message.

Messages reach logs and job rows, so they name fields and ids and never quote a member's text.
"""

from typing import Any, ClassVar


class LedgerError(Exception):
    """The ledger could not do that."""

    code: ClassVar[str] = "error"
    status: ClassVar[int] = 500

    def __init__(
        self, message: str | None = None, *, field: str | None = None, index: int | None = None, **details: Any
    ) -> None:
        self.message = message or type(self).__doc__ or ""
        self.field = field
        self.details = details
        # Which event of a batch was at fault, counted from 0.
        self.index = index
        super().__init__(self.message)

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class Invalid(LedgerError):
    """The input is not valid."""

    code, status = "invalid", 400


class UnknownEventType(LedgerError):
    """The aggregate has no such event type."""

    code, status = "unknown_event_type", 400


class FutureVersion(LedgerError):
    """The payload's schema version is newer than this release knows."""

    code, status = "future_version", 400


class NotAuthenticated(LedgerError):
    """Send a valid token as 'Authorization: Bearer TOKEN'."""

    code, status = "not_authenticated", 401


class Forbidden(LedgerError):
    """Your role does not allow this."""

    code, status = "forbidden", 403


class ReservedEventType(LedgerError):
    """Only its own workflow records this event type."""

    code, status = "reserved_event_type", 403


class Denied(LedgerError):
    """A policy gate denied the write."""

    code, status = "denied", 403


class NotFound(LedgerError):
    """There is no such thing."""

    code, status = "not_found", 404


class TimedOut(LedgerError):
    """The request's body came too slowly. Nothing of it was kept."""

    code, status = "timed_out", 408


class VersionConflict(LedgerError):
    """The aggregate is not at the expected version."""

    code, status = "version_conflict", 409


class IdempotencyConflict(LedgerError):
    """This idempotency key was already used for a different request."""

    code, status = "idempotency_conflict", 409


class InvalidTransition(LedgerError):
    """That step is not possible in the current state."""

    code, status = "invalid_transition", 409


class TooLarge(LedgerError):
    """The input is past a limit."""

    code, status = "too_large", 413


class RateLimited(LedgerError):
    """Too many requests. Try again later."""

    code, status = "rate_limited", 429


class Unavailable(LedgerError):
    """The database is busy or out of reach. Try again."""

    code, status = "unavailable", 503


class Damaged(LedgerError):
    """Stored history is damaged. Run `modledger verify`."""

    code = "damaged"


class Misconfigured(LedgerError):
    """The installation is not set up correctly."""

    code = "misconfigured"


class UnrecordedWrite(LedgerError):
    """Domain state changes only through the recorder."""
