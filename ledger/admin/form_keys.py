"""An opened form acts once, however often it is sent. `{% form_key %}` gives each opening a key of its own."""

from collections.abc import Callable
from typing import TypeVar

from django.db import transaction
from django.http import HttpRequest

from ledger.admin.links import url_of
from ledger.db import locks
from ledger.formats.ids import MAIN, checked_id
from ledger.models import RequestKey
from ledger.recorder.drafts import key_hash

FIELD = "form_key"
T = TypeVar("T")


class AlreadySent(Exception):
    """The site answers with a message and a redirect."""

    def __init__(self, url: str) -> None:
        self.url = url


def once(request: HttpRequest, act: Callable[[], T], *, back: str) -> T:
    """The key commits with the act, so a form that was refused can be corrected and sent again.

    A repeat leads to what the act made or, if that has no page, to `back`.
    """
    if FIELD not in request.POST:
        return act()
    hashed = key_hash(checked_id(request.POST[FIELD], FIELD), f"form {request.user.pk}", MAIN)
    with transaction.atomic():
        locks.serialize(f"form {hashed.hex()}")
        if first := RequestKey.objects.filter(key_hash=hashed).first():
            raise AlreadySent(first.result or back)
        outcome = act()
        RequestKey.objects.create(
            key_hash=hashed, public_digest=b"", personal_digest=b"", key_ids=[], result=url_of(outcome) or ""
        )
    return outcome
