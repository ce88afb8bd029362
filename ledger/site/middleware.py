from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.middleware.common import CommonMiddleware
from django.utils.deprecation import MiddlewareMixin

from ledger import db
from ledger.api import bodies, problems
from ledger.api.views import ApiView
from ledger.errors import Invalid, NotFound, TooLarge
from ledger.formats import limits


class MethodKeepingRedirects(MiddlewareMixin):
    """Redirects writes with 308. Clients follow a 301 with a GET, so the write would be lost and answered with 200."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if response.status_code == HTTPStatus.MOVED_PERMANENTLY and request.method not in ("GET", "HEAD"):
            response.status_code = HTTPStatus.PERMANENT_REDIRECT
        return response


class CommonExceptProbes(CommonMiddleware):
    """Skips the host check for /healthz and /metrics, which load balancers and Prometheus request by IP address."""

    def process_request(self, request: HttpRequest) -> Any:
        return None if request.path_info in ("/healthz", "/metrics") else super().process_request(request)


class Outages(MiddlewareMixin):
    """Refuses NUL characters in the URL and oversized forms, and answers 503 while the database is away."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if "\0" in request.path:
            return problems.response(NotFound())
        if "%00" in request.META.get("QUERY_STRING", ""):
            name = next(name for name, values in request.GET.lists() if "\0" in name + "".join(values))
            return problems.response(Invalid("Cannot hold a NUL character.", field=name.replace("\0", "")))
        db.forget_dropped_connection()
        return None

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> HttpResponse | None:
        """Limit the body's size here, because the CSRF check reads the whole form before any login check."""
        is_api = hasattr(view, "limits_body") or issubclass(getattr(view, "cls", object), ApiView)
        if is_api or bodies.is_small_and_here(request):
            return None
        try:
            if not request.user.is_authenticated:
                bodies.require(request, limits.STRANGERS_BYTES, "Log in, and send this again.")
            elif request.content_type == "multipart/form-data":
                bodies.require(request, None, "", is_streamed=True)
            else:
                bodies.require(request, limits.FORM_BYTES, "A form holds at most 2 MiB.")
        except TooLarge as error:
            return problems.response(error)
        except db.OUTAGES as error:
            return problems.outage(error)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return problems.outage(error) if db.is_outage(error) else None
