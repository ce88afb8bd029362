"""An opened form acts once, however often it is sent. `{% form_key %}` gives each opening a key of its own."""

import json
from collections.abc import Callable
from typing import TypeVar

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, StreamingHttpResponse

from ledger.acts import request_keys
from ledger.admin.links import url_of
from ledger.formats.ids import MAIN
from ledger.models import RequestKey
from ledger.recorder.drafts import key_hash

FIELD = "form_key"
T = TypeVar("T")


class AlreadySent(Exception):
    """The form was sent before. The site shows a message and redirects to `url`."""

    def __init__(self, url: str) -> None:
        self.url = url


def once(request: HttpRequest, act: Callable[[], T], *, back: str) -> T:
    """Run `act` unless this form was sent before. A form that was refused can be corrected and sent again.

    A repeat has the same key and the same values. It leads to what the act made or, if that has no page, to `back`.
    """
    if FIELD not in request.POST:
        return act()
    outcomes = []

    def work() -> str | None:
        outcomes.append(act())
        # A download leaves its form on the screen, and one that broke off must be possible again.
        return None if isinstance(outcomes[-1], StreamingHttpResponse) else url_of(outcomes[-1]) or ""

    url, repeated = request_keys.once([hash_of(request)], work)
    if repeated:
        raise AlreadySent(url or back)
    return outcomes[-1]


def was_sent(request: HttpRequest) -> bool:
    """Whether this form was sent before. It explains a 404 when the first sending deleted the form's subject."""
    return FIELD in request.POST and RequestKey.objects.filter(key_hash=hash_of(request)).exists()


def hash_of(request: HttpRequest) -> bytes:
    # The key is among the values and is never stored, so the hash gives away nobody's text.
    values = [(name, sent) for name, sent in request.POST.lists() if name != "csrfmiddlewaretoken"]
    files = [(file.name, file.size) for file in request.FILES.values() if isinstance(file, UploadedFile)]
    return key_hash(json.dumps([request.path, values, files]), f"form {request.user.pk}", MAIN)
