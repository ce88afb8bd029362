from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import quote, unquote
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from ledger import access, entities, registry
from ledger.admin import diffs, navigation, pages, redaction, references, timeline
from ledger.admin.commands import Command, ask_and_run, commands_of
from ledger.admin.lists import ReadOnlyAdmin
from ledger.admin.names import MEMBER, names_of
from ledger.errors import NotFound
from ledger.formats.ids import MAIN
from ledger.models import ChainHead
from ledger.operations.forks import api, services
from ledger.operations.forks.models import Fork
from ledger.store import event_store, heads
from ledger.store.heads import Head

ROWS = 50
EVENTS_SHOWN = 25

navigation.link("Ledger", "Forks", icon="fork_right", url_name="admin:forks_fork_changelist", permission=services.VIEW)

WIPE = Command(
    "wipe",
    "Wipe",
    services.MANAGE,
    lambda request, fork: _wipe(fork),
    explanation="Removes the fork and its own events for good. Main is not touched.",
    done="The fork is wiped.",
    dangerous=True,
)


class Asked(forms.Form):
    aggregate_type = forms.CharField(required=False)
    aggregate_id = forms.CharField(required=False, strip=False)
    after = forms.RegexField("^[0-9a-f]{32}$", required=False)


@admin.register(Fork)
class ForkAdmin(ReadOnlyAdmin):
    list_display = ("name", "position", "status", "created_at")
    ordering = ("-id",)
    list_commands = commands_of(api.CREATE)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Fork]:
        return services.existing()

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        access.require(request.user, services.VIEW)
        fork = self.get_object(request, unquote(object_id))
        if fork is None:
            raise heads.NoSuchFork
        form = Asked(request.GET)
        asked = form.cleaned_data if form.is_valid() else dict.fromkeys(form.fields, "")
        if asked["aggregate_type"] and asked["aggregate_id"]:
            return redirect(_comparison_url(fork, asked["aggregate_type"], asked["aggregate_id"]))
        changed = _changed(fork, bytes.fromhex(asked["after"])) if fork.status == Fork.Status.OPEN else []
        return pages.render(
            request,
            "forks/fork.html",
            fork.name,
            opts=self.opts,
            fork=fork,
            created_by=names_of([fork.created_by], request.user)[fork.created_by],
            may_wipe=request.user.has_perm(services.MANAGE) and fork.status == Fork.Status.OPEN,
            types=[name for name in sorted(registry.models()) if _may_compare(request, name)],
            rows=[
                (
                    head,
                    head.version - head.inherited,
                    _may_compare(request, head.aggregate_type)
                    and _comparison_url(fork, head.aggregate_type, head.aggregate_id),
                )
                for head in changed[:ROWS]
            ],
            after=changed[ROWS - 1].stream.hex() if len(changed) > ROWS else None,
        )


@pages.page("forks/fork/named/<str:name>/wipe/", name="fork_wipe", permission=services.MANAGE)
def wipe(request: HttpRequest, name: str) -> HttpResponse:
    back = reverse("admin:forks_fork_changelist")
    return ask_and_run(request, WIPE, services.named(name), back=back, opts=Fork._meta)


@pages.page(
    "forks/fork/named/<str:name>/compare/<str:aggregate_type>/<str:aggregate_id>/",
    name="fork_compare",
    permission=services.VIEW,
)
def compare(request: HttpRequest, name: str, aggregate_type: str, aggregate_id: str) -> HttpResponse:
    aggregate_type, aggregate_id = unquote(aggregate_type), unquote(aggregate_id)
    if not _may_compare(request, aggregate_type):
        access.require(request.user, registry.read_permission(aggregate_type))
    fork = services.named(name)
    main, forked = (heads.of(aggregate_type, aggregate_id, fork_id) for fork_id in (MAIN, name))
    if not main.version and not forked.version:
        raise NotFound("Neither main nor the fork has such an entity.")
    old, new = (entities.snapshot(head).state if head.version else {} for head in (main, forked))
    changes = diffs.changes(aggregate_type, old, new)
    redaction.for_reader(request.user, forked if forked.version > forked.inherited else main, changes)
    references.show_names([changes], aggregate_type, new, request.user)
    known_as = names_of([aggregate_id], request.user)[aggregate_id] if aggregate_type == MEMBER else aggregate_id
    return pages.render(
        request,
        "forks/comparison.html",
        f"{registry.noun(aggregate_type) if old or new else aggregate_type} {known_as}",
        readable=_may_read(request, aggregate_type),
        has_state=bool(old or new),
        opts=Fork._meta,
        fork=fork,
        main=main,
        forked=forked,
        changes=changes,
        sides=[
            (label, head.version - forked.inherited, _latest_events(head, forked.inherited, request.user))
            for label, head in (("Only in the fork", forked), ("Only on main", main))
        ],
    )


def _wipe(fork: Fork) -> None:
    services.wipe(name=fork.name)


def _may_read(request: HttpRequest, aggregate_type: str) -> bool:
    return request.user.has_perm(registry.read_permission(aggregate_type))


def _may_compare(request: HttpRequest, aggregate_type: str) -> bool:
    """Whoever sees forks may compare what a fork can change. Of a workflow, even that an id exists is confidential."""
    takes_facts = any(kind.platform for kind in registry.event_types.values() if kind.aggregate_type == aggregate_type)
    return takes_facts or aggregate_type not in registry.aggregate_types or _may_read(request, aggregate_type)


def _comparison_url(fork: Fork, aggregate_type: str, aggregate_id: str) -> str:
    return reverse("admin:fork_compare", args=[fork.name, quote(aggregate_type), quote(aggregate_id)])


def _changed(fork: Fork, after: bytes) -> list[Head]:
    """A page of the entities that have events in the fork, and one more."""
    rows = ChainHead.objects.filter(fork_id=fork.name, stream__gt=after).order_by("stream")[: ROWS + 1]
    changed = [Head(bytes(row.stream), row.fork_id, row.aggregate_type, row.aggregate_id, row.version) for row in rows]
    heads.inherit(changed)
    return changed


def _latest_events(head: Head, shared: int, reader: access.Principal) -> list[timeline.Entry]:
    first = max(shared, head.version - EVENTS_SHOWN) + 1
    events = [event for page in event_store.history(head, first) for event in page][::-1]
    if reader.has_perm(needed := registry.read_permission(head.aggregate_type)):
        return timeline.described(events, reader)
    # What happened and when, but not who did it, and no event that is kept from the entity's own readers.
    return [
        timeline.Entry(event, "Someone", timeline.says(event))
        for event in events
        if registry.read_permission(event.aggregate_type, event.event_type) == needed
    ]
