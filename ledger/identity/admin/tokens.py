from datetime import datetime
from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from unfold.decorators import display

from ledger.admin import navigation
from ledger.admin.commands import Command
from ledger.admin.lists import AggregateAdmin
from ledger.identity import events
from ledger.identity.admin import forms, shown_once
from ledger.identity.authority import MANAGE_TOKENS
from ledger.identity.models import Staff, Token
from ledger.identity.services import tokens

navigation.link(
    "Access",
    "API tokens",
    icon="key",
    url_name="admin:identity_token_changelist",
    permission="identity.view_token",
    order=40,
)


def _issue(request: HttpRequest, name: str, role: str, expires_at: datetime | None) -> HttpResponse:
    token, secret = tokens.create_token(name=name, role=role, expires_at=tokens.still_to_come(expires_at, "expires_at"))
    advice = "Send it with each request, as “Authorization: Bearer TOKEN”."
    return shown_once.show(request, "New token", secret, of=token, advice=advice)


@admin.register(Token)
class TokenAdmin(AggregateAdmin):
    list_display = ("name", "role", "status", "expires_at", "issuer", "created_at")
    list_filter = ("revoked", "role")
    search_fields = ("id__exact", "name__icontains", "issued_by__exact")
    search_help_text = "An id, or part of a name"
    references = {"issued_by": events.STAFF}
    list_commands = [Command("issue", "Issue a token", MANAGE_TOKENS, _issue, forms.NewToken)]
    commands = [
        Command(
            "revoke",
            "Revoke",
            MANAGE_TOKENS,
            lambda request, token: tokens.revoke_token(token_id=token.id),
            explanation="It stops working at once, and for good.",
            done="Token revoked.",
            when=lambda token: not token.revoked,
            dangerous=True,
        )
    ]

    def get_queryset(self, request: HttpRequest) -> Any:
        name = Staff.objects.filter(id=OuterRef("issued_by")).values("username")
        return super().get_queryset(request).annotate(issuer_name=Subquery(name))

    @display(description="Status", label={"active": "success", "expired": "warning", "revoked": "danger"})
    def status(self, token: Token) -> str:
        return token.status_at(timezone.now())

    @admin.display(description="Issued by")
    def issuer(self, token: Any) -> str:
        return token.issuer_name or token.issued_by or "The command line"
