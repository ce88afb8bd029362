"""What all of members' pages share: their headers, their language, and who is recorded as acting."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.loader import render_to_string
from django.utils import timezone, translation
from django.utils.translation.trans_real import parse_accept_lang_header
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from ledger.api import bodies
from ledger.errors import Damaged, TooLarge
from ledger.formats.ids import new_id
from ledger.identity import languages
from ledger.runtime import context
from ledger.runtime.conf import options
from ledger.runtime.file_storage import StorageUnavailable

View = Callable[[HttpRequest], HttpResponseBase]
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex, nofollow",
}
# Well over what the forms take, so that a text which is too long comes back to be shortened.
BODY_BYTES = 256 * 1024

logger = logging.getLogger(__name__)


def public(view: View) -> View:
    """For a view that needs no login. The language that it activates ends with the request.

    It needs no CSRF token: no cookie gives it any authority, and whoever could forge a request has the link.
    """

    @wraps(view)
    def serve(request: HttpRequest) -> HttpResponseBase:
        with (
            context.acting(recorded_by="system:member_pages", actor_id=None, correlation_id=new_id()),
            translation.override(language_for(request)),
            timezone.override("UTC"),
        ):
            response: HttpResponseBase
            try:
                bodies.require(request, BODY_BYTES, "")
            except TooLarge as error:
                response = render(request, "too_long", status=error.status)
            else:
                try:
                    response = view(request)
                except (StorageUnavailable, Damaged) as error:
                    logger.error("A member's page could not be shown. %s", error.message)
                    response = render(request, "unavailable", status=error.status)
        for name, value in HEADERS.items():
            response[name] = value
        return response

    return csrf_exempt(never_cache(require_http_methods(["GET", "HEAD", "POST"])(bodies.limited_by_the_view(serve))))


def language_for(request: HttpRequest, member_id: str | None = None) -> str:
    """The one that they clicked, or else their profile's, their browser's or the community's."""
    accepted = (tag for tag, weight in parse_accept_lang_header(request.headers.get("Accept-Language", "")) if weight)
    tags = [request.GET.get("lang"), member_id and languages.chosen_by(member_id), *accepted]
    return next(filter(None, map(languages.supported, tags)), options.language)


def render(request: HttpRequest, page: str, *, status: int = 200, **shown: Any) -> HttpResponse:
    language, clicked = translation.get_language(), languages.supported(request.GET.get("lang"))
    shown |= {
        "language": language,
        "languages": settings.LANGUAGES,
        "same_language": f"&lang={clicked}" if clicked else "",
        "community": options.community_name,
        "moment": translation.gettext("j F Y, H:i T"),
    }
    page = render_to_string(f"member_pages/{page}.html", shown, request)
    return HttpResponse(page, status=status, headers={"Content-Language": language})
