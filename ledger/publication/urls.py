"""`/log/`: the checkpoint, the keys and the tiles, with no login (c2sp.org/tlog-tiles)."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from ledger.api.log import TEXT
from ledger.keys import keyring
from ledger.log import cosigned, tiles
from ledger.publication.models import Publication

FOR_EVER = "public, max-age=31536000, immutable"


def _public(read: Callable[..., str | bytes | None], content_type: str = TEXT, cache: str = "no-cache") -> Any:
    @csrf_exempt
    @require_safe
    def view(request: HttpRequest, **parts: str) -> HttpResponse:
        headers = {"Access-Control-Allow-Origin": "*", "Cache-Control": cache}
        is_public = Publication.current().log
        if is_public and (body := read(**parts)) is not None:
            return HttpResponse(body, content_type=content_type, headers=headers)
        # The tile may exist in a moment, so no cache may keep this answer.
        why = "The log has no such tile.\n" if is_public else "This log is not public.\n"
        return HttpResponse(why, content_type=TEXT, status=404, headers=headers | {"Cache-Control": "no-store"})

    return view


urlpatterns = [
    path("checkpoint", _public(lambda: cosigned.published().note)),
    path("key", _public(lambda: f"{keyring.signer().verifier}\n")),
    path("keys", _public(lambda: "".join(f"{verifier}\n" for verifier in keyring.verifiers()))),
    path("tile/<path:path>", _public(tiles.read, "application/octet-stream", FOR_EVER)),
]
