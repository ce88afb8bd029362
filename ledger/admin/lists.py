"""Model admins that cannot edit: all that they change goes through commands."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from django.contrib import messages
from django.contrib.admin import ShowFacets
from django.contrib.admin.utils import unquote
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.text import capfirst
from unfold.admin import ModelAdmin

from ledger import access, entities, registry, visibility
from ledger.admin import entity_pages, names, navigation
from ledger.admin.commands import Command, ask_and_run, named
from ledger.admin.links import entity_url
from ledger.aggregates import abridged
from ledger.errors import Forbidden
from ledger.models import EventKind

COUNTED_ROWS = 10_000


class BoundedPaginator(Paginator):
    """Stops counting at `COUNTED_ROWS`, so that a list costs the same in a large table."""

    @cached_property
    def count(self) -> int:
        return self.object_list.order_by().values("pk")[:COUNTED_ROWS].count()  # type: ignore[attr-defined]


class ReadOnlyAdmin(ModelAdmin):
    # Buttons above the list.
    list_commands: Sequence[Command] = ()
    # Columns that hold a member's id. The search finds rows by that id, or by the member's name.
    member_search_fields: Sequence[str] = ()
    actions: Any = None
    paginator = BoundedPaginator
    # Each of these would count the whole table.
    show_full_result_count = False
    show_facets = ShowFacets.NEVER
    list_per_page = 50
    list_before_template = "ledger/list_commands.html"

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Allow only `exact` and `isnull`. Django would take any lookup from the URL, even an invalid regex."""
        return lookup.partition("__")[2] in ("", "exact", "isnull") and super().lookup_allowed(lookup, value, request)

    def url_name(self, view: str) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_{view}"

    def get_urls(self) -> list[Any]:
        view = self.admin_site.admin_view(self.list_command_view)
        return [path("do/<slug:command>", view, name=self.url_name("list_command")), *super().get_urls()]

    def get_search_fields(self, request: HttpRequest) -> Any:
        by_id = (f"{column}__exact" for column in self.member_search_fields)
        return list(dict.fromkeys([*super().get_search_fields(request), *by_id]))

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        found, may_repeat = super().get_search_results(request, queryset, search_term)
        if self.member_search_fields and search_term:
            members = names.with_merged([search_term.strip(), *self._members_named(request, search_term)])
            for column in self.member_search_fields:
                # A post can have the same id as a member.
                is_member = Q(**{names.TYPE_FIELDS[column]: names.MEMBER}) if column in names.TYPE_FIELDS else Q()
                found |= queryset.filter(is_member, **{f"{column}__in": members})
        return found, may_repeat

    def _members_named(self, request: HttpRequest, text: str) -> list[str]:
        return names.members_named(text, request.user) if self.member_search_fields else []

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        found = super().get_changelist_instance(request)
        if members := self._members_named(request, found.query):
            messages.info(request, names.who_was_found(members, request.user))
        # Unless they are equal, the heading offers to show all rows, even where nothing is filtered out.
        if not (found.has_active_filters or found.query):
            found.full_result_count = found.result_count
        return found

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        buttons = [
            (command, reverse(f"admin:{self.url_name('list_command')}", args=[command.name]))
            for command in self.list_commands
            if request.user.has_perm(command.permission)
        ]
        title = capfirst(self.opts.verbose_name_plural)
        return super().changelist_view(request, {"buttons": buttons, "title": title, **(extra_context or {})})

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        """Redirect to the object's page. Django's history view reads its admin log, which is empty here."""
        if not self.has_view_permission(request):
            raise Forbidden
        return redirect(f"admin:{self.url_name('change')}", object_id)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        raise Forbidden("Nothing is deleted from here.")

    def list_command_view(self, request: HttpRequest, command: str) -> HttpResponse:
        back = reverse(f"admin:{self.url_name('changelist')}")
        return ask_and_run(request, named(self.list_commands, command), back=back, opts=self.opts)


class AggregateAdmin(ReadOnlyAdmin):
    """Gives an aggregate its overview, History, state at any version or time, comparison and Replay."""

    # Buttons on an entity's pages.
    commands: Sequence[Command] = ()
    # State fields that hold another entity's id, and that entity's aggregate type.
    references: dict[str, str] = {}
    overview_template = "ledger/entity_overview.html"
    ordering = ("-created_at", "-id")
    # A field with a member's id. Each row of the list gets their name, as `member_name`.
    member_field: str | None = None
    sidebar: navigation.Entry | None = None

    def __init__(self, model: Any, admin_site: Any) -> None:
        super().__init__(model, admin_site)
        if self.sidebar:
            name, permission = f"admin:{self.url_name('changelist')}", registry.read_permission(model.aggregate_type)
            navigation.link(**self.sidebar._asdict(), url_name=name, permission=permission)

    def get_queryset(self, request: HttpRequest) -> Any:
        return abridged(visibility.public(super().get_queryset(request)))

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        found = super().get_changelist_instance(request)
        recorded = EventKind.objects.filter(aggregate_type=self.model.aggregate_type)
        if not found.result_count and not self.model.objects.exists() and recorded.exists():
            messages.warning(request, "The ledger has some, but their table is empty. A replay fills it again.")
        if self.model.content:
            page = list(found.result_list)
            found.result_list = visibility.public_among(page)
            if left_out := len(page) - len(found.result_list):
                messages.info(request, f"Left out of this page, as part of something private: {left_out}.")
        if field := self.member_field:
            members = names.names_of((getattr(row, field) for row in found.result_list), request.user)
            for row in found.result_list:
                row.member_name = members.get(getattr(row, field))
        return found

    def get_urls(self) -> list[Any]:
        wrap, of_type = self.admin_site.admin_view, {"aggregate_type": self.model.aggregate_type}
        return [
            path("<str:aggregate_id>/compare/", wrap(entity_pages.compare), of_type, self.url_name("compare")),
            path("<str:aggregate_id>/replay/", wrap(entity_pages.replay_entity), of_type, self.url_name("replay")),
            path("<str:object_id>/do/<slug:command>/", wrap(self.command_view), name=self.url_name("command")),
            *super().get_urls(),
        ]

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        return entity_pages.overview(request, self.model.aggregate_type, object_id)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return entity_pages.history(request, self.model.aggregate_type, object_id)

    def command_view(self, request: HttpRequest, object_id: str, command: str) -> HttpResponse:
        chosen = named(self.commands, command)
        access.require(request.user, chosen.permission)
        state = entities.get(self.model, unquote(object_id))
        return ask_and_run(request, chosen, state, back=entity_url(state.aggregate_type, state.id), opts=self.opts)
