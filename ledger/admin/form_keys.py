"""An opened form acts once, however often it is sent. `{% form_key %}` gives each opening a key of its own."""

import json
from collections.abc import Callable
from typing import TypeVar

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.http import HttpRequest, StreamingHttpResponse

from ledger.admin.links import url_of
from ledger.db import locks
from ledger.formats.ids import MAIN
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

    A repeat has the same key and the same values. It leads to what the act made or, if that has no page, to `back`.
    """
    if FIELD not in request.POST:
        return act()
    # The key is among the values and is never stored, so the hash gives away nobody's text.
    values = [(name, sent) for name, sent in request.POST.lists() if name != "csrfmiddlewaretoken"]
    files = [(file.name, file.size) for file in request.FILES.values() if isinstance(file, UploadedFile)]
    hashed = key_hash(json.dumps([request.path, values, files]), f"form {request.user.pk}", MAIN)
    with transaction.atomic():
        locks.serialize(f"form {hashed.hex()}")
        if first := RequestKey.objects.filter(key_hash=hashed).first():
            raise AlreadySent(first.result or back)
        outcome = act()
        # A download leaves its form on the screen, and one that broke off must be possible again.
        if not isinstance(outcome, StreamingHttpResponse):
            RequestKey.objects.create(
                key_hash=hashed, public_digest=b"", personal_digest=b"", key_ids=[], result=url_of(outcome) or ""
            )
    return outcome
