from rest_framework.authentication import BaseAuthentication, get_authorization_header
from rest_framework.request import Request

from ledger.identity import services
from ledger.identity.models import Token


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Token, None] | None:
        scheme, _, secret = get_authorization_header(request).partition(b" ")
        return (services.authenticate_token(secret.strip()), None) if scheme.lower() == b"bearer" else None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"
