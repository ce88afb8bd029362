"""Who is at the other end of a socket."""

from importlib import import_module
from io import BytesIO
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import admin, auth
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest

from ledger.errors import Forbidden, NotAuthenticated, NotFound
from ledger.identity import services

PATH = "/ws/"


def request_of(scope: dict[str, Any]) -> ASGIRequest:
    """The opening request, if it came from one of our own pages or from no browser at all."""
    request = ASGIRequest(scope | {"method": "GET"}, BytesIO())
    if request.path_info != PATH:
        raise NotFound(f"The WebSocket is at {PATH}.")
    origin = request.headers.get("Origin")
    try:
        host = request.get_host().lower()
        ours = origin is None or origin in settings.CSRF_TRUSTED_ORIGINS or urlsplit(origin.lower()).netloc == host
    except (DisallowedHost, ValueError):
        ours = False
    if not ours:
        raise Forbidden("The WebSocket takes no connections from this origin.")
    return request


def principal_of(request: ASGIRequest) -> Any:
    """The token or staff account as it is now. Nothing is remembered between calls."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return services.authenticate_token(secret.strip().encode())
    sessions = import_module(settings.SESSION_ENGINE)
    request.session = sessions.SessionStore(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    request.user = auth.get_user(request)
    if not admin.site.has_permission(request):
        raise NotAuthenticated("Send a valid token as 'Authorization: Bearer TOKEN', or log in to the admin.")
    return request.user
