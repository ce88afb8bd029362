from copy import copy

from django.http import QueryDict
from rest_framework.authentication import BaseAuthentication, SessionAuthentication, get_authorization_header
from rest_framework.request import Request

from ledger.identity import services
from ledger.identity.models import Token


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Token, None] | None:
        scheme, _, secret = get_authorization_header(request).partition(b" ")
        return (services.authenticate_token(secret.strip()), None) if scheme.lower() == b"bearer" else None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class Session(SessionAuthentication):
    def enforce_csrf(self, request: Request) -> None:
        """Check the CSRF header only. Looking for a token in the body would parse it before its size is checked."""
        bare = copy(request._request)
        bare.POST = QueryDict()
        super().enforce_csrf(bare)  # type: ignore[arg-type]
