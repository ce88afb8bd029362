from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest
from django.utils import timezone
from unfold.decorators import display

from ledger.admin.commands import Command, commands_of
from ledger.admin.lists import AggregateAdmin
from ledger.admin.navigation import Entry
from ledger.identity import acts, events
from ledger.identity.admin import shown_once
from ledger.identity.models import Staff, Token

_show = shown_once.page("New token", "Send it with each request, as “Authorization: Bearer TOKEN”.")


@admin.register(Token)
class TokenAdmin(AggregateAdmin):
    sidebar = Entry("Access", "API tokens", "key", 40)
    list_display = ("name", "role", "status", "expires_at", "issuer", "created_at")
    list_filter = ("revoked", "role")
    search_fields = ("id__exact", "name__icontains", "issued_by__exact")
    search_help_text = "An id, or part of a name"
    references = {"issued_by": events.STAFF}
    list_commands = [Command.of(acts.ISSUE_TOKEN, then=_show)]
    commands = commands_of(acts.REVOKE_TOKEN)

    def get_queryset(self, request: HttpRequest) -> Any:
        name = Staff.objects.filter(id=OuterRef("issued_by")).values("username")
        return super().get_queryset(request).annotate(issuer_name=Subquery(name))

    @display(description="Status", label={"active": "success", "expired": "warning", "revoked": "danger"})
    def status(self, token: Token) -> str:
        return token.status_at(timezone.now())

    @admin.display(description="Issued by")
    def issuer(self, token: Any) -> str:
        return token.issuer_name or token.issued_by or "The command line"
