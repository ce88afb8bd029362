"""Checking passwords and codes, locking out those who guess, and recording it without names or addresses.

An attempt is counted before it is checked, so guesses that are sent together cannot pass a limit.
"""

import secrets
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Any, NamedTuple

from django.contrib.auth.hashers import make_password
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from ledger import db
from ledger.errors import Invalid, RateLimited
from ledger.formats.ids import new_id
from ledger.identity import accounts, events, rate_limits, totp
from ledger.identity.models import DailySalt, Staff, StaffSecret
from ledger.payloads import Payload
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import context

WINDOW_SECONDS = 15 * 60
GUESSES = 5
GUESSES_PER_ADDRESS = 30

BY_NAME, BY_ADDRESS, BY_CODE = "login.name", "login.address", "login.code"
# Browsers that have logged in to an account are counted apart, so that a stranger cannot lock its holder out.
BY_KNOWN_BROWSER = "login.known_browser"
BROWSER_COOKIE = "modledger_browser"


class Visitor(NamedTuple):
    address: str = ""
    # The account that this browser last logged in to.
    known_to: str | None = None

    @classmethod
    def of(cls, request: HttpRequest) -> "Visitor":
        address = request.META.get("REMOTE_ADDR") or ""
        with suppress(ValueError):
            parsed = ip_address(address)
            if parsed.version == 6:
                # One subscriber has a whole /64.
                address = str(parsed.ipv4_mapped or ip_network((int(parsed), 64), strict=False))
        return cls(address, request.get_signed_cookie(BROWSER_COOKIE, default=None))


def check_password(visitor: Visitor, username: str, password: str) -> Staff:
    """The account, which may still need its code. The answers are the same whether or not the name exists."""
    staff = accounts.find(username)
    known = staff is not None and visitor.known_to == staff.id
    scope, name = BY_KNOWN_BROWSER if known else BY_NAME, accounts.folded(username)
    if not known:
        _count(BY_ADDRESS, visitor.address, None, limit=GUESSES_PER_ADDRESS)
    try:
        _count(scope, name, staff)
    except RateLimited:
        _spare_address(visitor, known)
        raise
    if staff is None:
        # Takes as long as checking one.
        make_password(password)
        _failed(visitor, None, "unknown_name")
    elif not staff.check_password(password):
        _failed(visitor, staff, "wrong_password")
    elif not staff.is_active:
        _failed(visitor, staff, "deactivated")
    else:
        rate_limits.clear(scope, name)
        _spare_address(visitor, known)
        return staff
    raise Invalid("The name or the password is wrong.")


def confirm_password(visitor: Visitor, staff: Staff, password: str, *, field: str) -> None:
    """Ask somebody who is logged in for their password again."""
    name = accounts.folded(str(staff))
    _count(BY_KNOWN_BROWSER, name, staff)
    if not staff.check_password(password):
        _failed(visitor, staff, "wrong_password")
        raise Invalid("That is not your password.", field=field)
    rate_limits.clear(BY_KNOWN_BROWSER, name)


def check_code(visitor: Visitor, staff: Staff, code: str) -> None:
    _count(BY_CODE, staff.id, staff)
    if not totp.use_code(staff, code):
        _failed(visitor, staff, "wrong_code")
        raise Invalid(totp.WRONG_CODE, field="code")
    rate_limits.clear(BY_CODE, staff.id)


def logged_in(visitor: Visitor, staff: Staff, *, with_code: bool) -> None:
    _record_own(staff, events.LoggedIn(staff.id, _source(visitor), with_code))
    StaffSecret.objects.filter(staff_id=staff.id).update(last_login=timezone.now())


def logged_out(staff: Staff) -> None:
    _record_own(staff, events.LoggedOut(staff.id))


def lift_lockout(staff: Staff) -> None:
    rate_limits.clear(BY_CODE, staff.id)
    for scope in (BY_NAME, BY_KNOWN_BROWSER):
        rate_limits.clear(scope, accounts.folded(str(staff)))


def forget_past_addresses() -> None:
    DailySalt.objects.filter(day__lt=timezone.now().date()).delete()


def _count(scope: str, subject: str, staff: Staff | None, *, limit: int = GUESSES) -> None:
    about = staff.id if staff else None
    with _about(staff):
        rate_limits.hit(scope, subject, limit=limit, seconds=WINDOW_SECONDS, about=about, stranger=staff is None)


def _spare_address(visitor: Visitor, known: bool) -> None:
    """Uncount the attempt against the address. A whole office may share one, so only wrong guesses count."""
    if not known:
        rate_limits.give_back(BY_ADDRESS, visitor.address, limit=GUESSES_PER_ADDRESS)


def _failed(visitor: Visitor, staff: Staff | None, reason: events.Failure) -> None:
    with _about(staff), db.separate_connection():
        if staff or rate_limits.may_record_stranger():
            record(WorkflowEvent(new_id(), events.LoginFailed(staff.id if staff else None, _source(visitor), reason)))


def _about(staff: Staff | None) -> Any:
    """The context for failed logins: no actor, and the account as correlation id, so that a search finds them."""
    return context.acting(actor_id=None, recorded_by="system:login", correlation_id=staff.id if staff else None)


def _record_own(staff: Staff, payload: Payload) -> None:
    with context.acting(actor_id=staff.id, recorded_by=staff.id):
        record(WorkflowEvent(new_id(), payload))


def _source(visitor: Visitor) -> str:
    today, _ = DailySalt.objects.get_or_create({"salt": secrets.token_hex(32)}, day=timezone.now().date())
    return salted_hmac(today.salt, visitor.address, algorithm="sha256").hexdigest()[:8]
