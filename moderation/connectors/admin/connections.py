"""Connections: the guide that adds one, and each one's health."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html

from ledger import entities
from ledger.admin import pages
from ledger.admin.act_forms import form_for
from ledger.admin.commands import Command, ask_and_run, commands_of
from ledger.admin.links import url_of
from ledger.admin.lists import AggregateAdmin
from ledger.admin.navigation import Entry
from ledger.errors import NotFound
from ledger.runtime import heartbeats
from moderation.connectors import acts, events, health, services
from moderation.connectors.interface import platforms
from moderation.connectors.models import Connection
from moderation.connectors.permissions import CONNECT, READ_CONNECTIONS, READ_ENFORCEMENTS

LIST = "admin:connectors_connection_changelist"


def _hook_url(request: HttpRequest, connection: Connection) -> str:
    return request.build_absolute_uri(connection.webhook_path)


def _show_next_steps(request: HttpRequest, connection: Connection, *, is_new: bool = False) -> HttpResponse:
    """The secret is in this one response, and never in a message, a session or a URL."""
    shown: dict[str, Any] = {
        "connection": connection,
        "module": connection.module,
        "hook_url": _hook_url(request, connection),
    }
    return pages.render(request, "connectors/next_steps.html", f"Connection {connection}", is_new=is_new, **shown)


@pages.page("connect/<slug:platform>/", name="connect", permission=CONNECT)
def connect(request: HttpRequest, platform: str) -> HttpResponse:
    if not (module := platforms.get(platform)):
        raise NotFound("There is no such platform.")

    def run(request: HttpRequest, **fields: Any) -> HttpResponse:
        services.check_first(platform=platform, **fields)
        connection = services.add(platform=platform, **fields)
        services.start_backfill(name=connection.id)
        return _show_next_steps(request, connection, is_new=True)

    asks = ("name", "url", "api_key", *["api_username"] * bool(module.username_help), "private_messages")
    form: Any = form_for(acts.ConnectionInput, asks)
    if module.username_help:
        form.base_fields["api_username"].help_text = module.username_help
    command = Command(
        "connect",
        f"Connect {module.title}",
        CONNECT,
        run,
        form,
        "ModLedger checks the key first, stores it encrypted, and never shows it again.",
        panels=lambda request: [render_to_string("connectors/steps.html", {"steps": module.key_steps})],
    )
    return ask_and_run(request, command, back=reverse(LIST))


def _check(request: HttpRequest, connection: Any) -> Any:
    """A failed check is recorded, so it is shown and not raised."""
    if connection.problems:
        messages.error(request, " ".join(connection.problems))
        return redirect(str(url_of(connection)))
    return connection


def _as_it_is(connection: Connection) -> dict[str, Any]:
    return {name: getattr(connection, name) for name in ("url", "api_username", "private_messages")}


@admin.register(Connection)
class ConnectionAdmin(AggregateAdmin):
    sidebar = Entry("Operations", "Connections", "cable", 5)
    list_display = ("name", "site", "url", "state", "connected_at")
    list_before_template = "connectors/above_list.html"
    overview_template = "moderation/overview.html"
    sortable_by = ()
    commands = [
        Command.of(acts.CHECK, then=_check),
        *commands_of(acts.BACKFILL, acts.PAUSE, acts.RESUME),
        Command.of(acts.EDIT, initial=_as_it_is),
        Command.of(acts.ROTATE_SECRET, then=_show_next_steps),
        Command.of(acts.DELETE),
    ]

    def get_queryset(self, request: HttpRequest) -> Any:
        return Connection.objects.exclude(status=Connection.Status.DELETED).order_by("id")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"platforms": platforms if request.user.has_perm(CONNECT) else {}})

    def name(self, connection: Connection) -> str:
        return connection.id

    @admin.display(description="Platform")
    def site(self, connection: Connection) -> str:
        return connection.module.title

    @admin.display(description="Status")
    def state(self, connection: Connection) -> str:
        now = health.of(connection)
        tone, word = ("bad", "in trouble") if now and now.link.trouble else ("good", "active")
        if connection.status == Connection.Status.PAUSED:
            tone, word = "warning", "paused"
        return format_html('<span class="ml-badge {}">{}</span>', tone, word)


@pages.panel(events.CONNECTION, "connectors/health.html", permission=READ_CONNECTIONS)
def health_of(request: HttpRequest, name: str) -> dict[str, Any] | None:
    if not (connection := entities.find(Connection, name)) or not (now := health.of(connection)):
        return None
    return {
        "connection": connection,
        "module": connection.module,
        "now": now,
        "hook_url": _hook_url(request, connection),
        "worker_trouble": heartbeats.trouble("worker"),
        "may_see_list": request.user.has_perm(READ_ENFORCEMENTS),
    }
