"""Errors as RFC 9457 problem documents."""

import logging
from http import HTTPStatus
from typing import Any

from django.core import exceptions as django
from django.http import Http404, HttpRequest, HttpResponse
from django.views import defaults
from rest_framework import exceptions as drf

from ledger import db, errors
from ledger.errors import LedgerError
from ledger.formats import canonical

logger = logging.getLogger(__name__)


def response(error: LedgerError, status: int | None = None) -> HttpResponse:
    status = status or error.status
    where = {"field": error.field, "index": error.index}
    document = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "code": error.code}
    document |= {
        "detail": str(error),
        **error.details,
        **{name: value for name, value in where.items() if value is not None},
    }
    answer = HttpResponse(canonical.encode(document), status=status, content_type="application/problem+json")
    if status == HTTPStatus.UNAUTHORIZED:
        answer["WWW-Authenticate"] = "Bearer"
    elif status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        answer["Retry-After"] = str(error.details.get("retry_after", 1))
    elif status == HTTPStatus.INTERNAL_SERVER_ERROR:
        logger.error("%s", error)
    return answer


def outage(error: Exception) -> HttpResponse:
    """Answer 503, and log the cause, which the caller is not told."""
    cause: BaseException | None = error
    while isinstance(cause, LedgerError):
        cause = cause.__cause__
    logger.warning("Answered 503. %s", db.outage_in_words(cause) if cause and db.is_outage(cause) else error)
    return response(error if isinstance(error, errors.Unavailable) else errors.Unavailable())


def handle(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    match error:
        case errors.Unavailable():
            return outage(error)
        case LedgerError():
            return response(error)
        case drf.ValidationError():
            return response(_first_invalid(error.detail))
        case drf.NotAuthenticated() | drf.AuthenticationFailed():
            return response(errors.NotAuthenticated())
        case drf.PermissionDenied():
            return response(errors.Forbidden(str(error.detail)))
        case Http404() | drf.NotFound() | django.ObjectDoesNotExist():
            return response(errors.NotFound())
        case django.RequestDataTooBig() | django.TooManyFieldsSent() | django.TooManyFilesSent():
            return response(errors.TooLarge())
        case drf.APIException():
            return response(errors.Invalid(str(error.detail)), error.status_code)
    return outage(error) if db.is_outage(error) else None


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    wrong_host = isinstance(exception, django.DisallowedHost)
    return response(errors.Invalid("This host name is not in MODLEDGER_ALLOWED_HOSTS." if wrong_host else None))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if _for_api(request):
        return response(errors.NotFound("There is no such path."))
    return defaults.page_not_found(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    if _for_api(request):
        return response(LedgerError("The server failed. Its log says where."))
    return defaults.server_error(request)


def _for_api(request: HttpRequest) -> bool:
    return request.path.startswith("/api/")


def _first_invalid(detail: Any, path: tuple[str, ...] = ()) -> errors.Invalid:
    if isinstance(detail, str):
        # DRF quotes the input, which may hold half of a surrogate pair.
        return errors.Invalid(detail.encode(errors="backslashreplace").decode(), field=".".join(path) or None)
    name, inner = next(item for item in (detail.items() if isinstance(detail, dict) else enumerate(detail)) if item[1])
    unnamed = (isinstance(inner, str) and isinstance(detail, list)) or name == "non_field_errors"
    return _first_invalid(inner, path if unnamed else (*path, str(name)))
