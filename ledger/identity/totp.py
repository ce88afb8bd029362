"""One-time codes (RFC 6238), computed by django-otp.

Its own device table keeps keys in the clear, behind a foreign key that would stop a replay. Here a key is
encrypted under the account's data key, so it follows that through rotation, backup and erasure.
"""

import re
import secrets
from base64 import b32encode
from urllib.parse import quote

from django.db import transaction
from django_otp.oath import TOTP

from ledger import entities
from ledger.errors import Invalid, InvalidTransition
from ledger.identity import events
from ledger.identity.models import Staff, StaffSecret
from ledger.keys.vault import Vault, encrypt_secret
from ledger.recorder import WorkflowEvent, record
from ledger.store import heads

WRONG_CODE = "That code is wrong, or was used already."
_FIELD = "totp_key"


def new_key(staff: Staff) -> str:
    """A random key, encrypted."""
    return encrypt_secret(heads.of(events.STAFF, staff.id), staff.id, _FIELD, secrets.token_bytes(20))


def for_authenticator(staff: Staff, key: str) -> tuple[str, str]:
    """The key as people type it, and as the URL that a QR code holds."""
    text = b32encode(_plain(key)).decode()
    return text, f"otpauth://totp/ModLedger:{quote(str(staff), safe='')}?secret={text}&issuer=ModLedger"


@transaction.atomic
def enable(staff: Staff, *, key: str, code: str) -> None:
    """The code proves that the authenticator has the key."""
    if entities.lock(Staff, staff.id).secret.totp_key:
        raise InvalidTransition("Two-step login is already on.")
    step = _step_of(code, key, after=0)
    if step is None:
        raise Invalid(WRONG_CODE, field="code")
    record(WorkflowEvent(staff.id, events.TotpEnabled()))
    StaffSecret.objects.filter(staff_id=staff.id).update(totp_key=key, totp_step=step)


@transaction.atomic
def disable(staff: Staff) -> None:
    if not entities.lock(Staff, staff.id).totp_enabled:
        raise InvalidTransition("Two-step login is already off.")
    record(WorkflowEvent(staff.id, events.TotpDisabled()))
    StaffSecret.objects.filter(staff_id=staff.id).update(totp_key=None)


def use_code(staff: Staff, code: str) -> bool:
    """Whether the code is right. Of two requests with the same one, only one gets True."""
    key = staff.secret.totp_key
    step = _step_of(code, key, after=staff.secret.totp_step) if key else None
    return step is not None and bool(
        StaffSecret.objects.filter(staff_id=staff.id, totp_key=key, totp_step__lt=step).update(totp_step=step)
    )


def _step_of(code: str, key: str, *, after: int) -> int | None:
    digits = "".join(code.split())
    codes = TOTP(_plain(key))
    # Fixed, so that the step cannot move between the check and the answer.
    codes.time = codes.time
    right = re.fullmatch("[0-9]{6}", digits) and codes.verify(int(digits), tolerance=1, min_t=after + 1)
    return codes.t() if right else None


def _plain(key: str) -> bytes:
    plain = Vault().decrypt(key, _FIELD)
    if plain is None:
        raise InvalidTransition("The account is erased.")
    return plain
