"""The event browser and an event's page. Each query reads one page of an index."""

from collections.abc import Iterable
from datetime import date, datetime, time
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.timezone import get_current_timezone

from ledger import access, db, reading, registry, visibility
from ledger.admin import large_pages, pages, timeline
from ledger.admin.names import MEMBER, members_named, names_of
from ledger.admin.navigation import Entry
from ledger.errors import Damaged
from ledger.formats import limits, merkle
from ledger.formats.envelope import StoredEvent, audit_hash
from ledger.formats.ids import MAIN, as_uuid, stream_of
from ledger.keys import keyring
from ledger.log import tree
from ledger.models import EventKind, EventRow, LogEntry, OutboxEntry
from ledger.store import event_store, heads

SQL = db.queries(__file__, "browser")
ROWS = 50
WINDOW = 200


class Filters(forms.Form):
    q = forms.CharField(required=False, max_length=2 * limits.ID_CHARACTERS)
    aggregate_type = forms.CharField(required=False)
    event_type = forms.CharField(required=False)
    until = forms.DateField(required=False)
    # The cursors: a position when browsing, and an event's id when searching.
    before = forms.IntegerField(required=False, min_value=0, max_value=limits.LAST_POSITION)
    older_than = forms.UUIDField(required=False)


@pages.page("events/", name="events", permission=access.READ_LOG, sidebar=Entry("Ledger", "Events", "receipt_long", 10))
def browser(request: HttpRequest) -> HttpResponse:
    form = Filters(request.GET)
    form.is_valid()
    asked = dict.fromkeys(form.fields) | form.cleaned_data
    if (event_id := as_uuid(asked["q"] or "")) and not asked["older_than"] and event_store.by_id([event_id]):
        return redirect("admin:event", event_id)
    kinds = readable_kinds(request.user)
    events, found, cursor = _search(asked, kinds, request.user) if asked["q"] else browse(asked, kinds, request.user)
    query = request.GET.copy()
    named = members_named(asked["q"] or "", request.user)
    # One member's name, if it is nothing else, stands for their id. Otherwise the page offers each who has it.
    if len(named) == 1 and not (events or found or cursor or asked["older_than"]):
        query["q"] = named[0]
        events, found, cursor = _search(asked | {"q": named[0]}, kinds, request.user)
    names = names_of([*named, *(head.aggregate_id for head in found if head.aggregate_type == MEMBER)], request.user)
    for name, value in cursor.items():
        query[name] = value
    return pages.render(
        request,
        "ledger/events.html",
        "Events",
        form=form,
        asked=asked,
        aggregate_types=sorted({kind.aggregate_type for kind in kinds}),
        event_types=sorted({kind.event_type for kind in kinds}),
        entries=timeline.described(events, request.user),
        found=[(head, head.aggregate_type == MEMBER and names[head.aggregate_id]) for head in found],
        named=[(member_id, names[member_id]) for member_id in named],
        searched=query.get("q"),
        older=query.urlencode() if cursor else None,
    )


@pages.page("events/<str:event_id>/", name="event", permission=access.READ_LOG)
def one_event(request: HttpRequest, event_id: str) -> HttpResponse:
    stored = reading.stored_event(event_id)
    access.require(request.user, registry.read_permission(stored.aggregate_type, stored.event_type))
    large_pages.take_turn_for(len(stored.payload) + len(stored.metadata or b""))
    cause_id = as_uuid(stored.causation_id or "")
    # A failed verification links to this page, so it must open for a damaged event too.
    try:
        event, damage = visibility.opened(request.user, [stored])[0], None
    except Damaged as error:
        event, damage = None, error
    return pages.render(
        request,
        "ledger/event.html",
        "Event",
        entry=timeline.described([stored], request.user)[0],
        event=event,
        damage=damage,
        why_withheld=visibility.EXPLANATION,
        stored=stored,
        cause=timeline.described(_events([cause_id] if cause_id else []), request.user),
        effects=timeline.described(_events(_effects(stored, request.user)), request.user),
        proof=None if stored.position is None else _proof(stored, stored.position),
    )


def _proof(event: StoredEvent, position: int) -> dict[str, Any]:
    checkpoint = tree.latest_checkpoint()
    hashes = tree.inclusion_proof(position, checkpoint.size)
    # From the event's columns as they are now, so that the page cannot vouch for a changed event.
    included = merkle.is_included(
        merkle.leaf_hash(audit_hash(event)), position, checkpoint.size, hashes, checkpoint.root
    )
    return {
        "hashes": tree.in_base64(hashes),
        "checkpoint": checkpoint,
        "holds": included and checkpoint.is_signed_by(keyring.verifiers()),
    }


def browse(
    asked: dict[str, Any], kinds: list[EventKind], user: Any
) -> tuple[list[StoredEvent], list[heads.Head], dict[str, Any]]:
    before = limits.LAST_POSITION if asked["before"] is None else asked["before"]
    if asked["until"]:
        last = LogEntry.objects.filter(event_id__lt=_first_id_after(asked["until"])).order_by("-event_id").first()
        before = min(before, last.position + 1 if last else 0)
    chosen = _chosen(asked, kinds)
    positions = [
        position for (position,) in db.rows(SQL["newest"], {"kinds": chosen, "before": before, "rows": ROWS + 1})
    ]
    events = event_store.at_positions(positions[:ROWS])[::-1]
    if before == limits.LAST_POSITION:
        waiting = list(OutboxEntry.objects.order_by("-id").values_list("event_id", flat=True)[:ROWS])
        events = [
            event
            for event in _events(_newest(_filtered(asked, user).filter(event_id__in=waiting)))
            if event.position is None
        ] + events
    return events, [], {"before": positions[ROWS - 1]} if len(positions) > ROWS else {}


def _search(
    asked: dict[str, Any], kinds: list[EventKind], user: Any
) -> tuple[list[StoredEvent], list[heads.Head], dict[str, Any]]:
    text, rows = asked["q"], _filtered(asked, user)
    types = {kind.aggregate_type for kind in kinds} | registry.aggregate_types.keys()
    names = [(name, text) for name in types]
    names += [(name, text[len(name) + 1 :]) for name in types if text.startswith((f"{name}:", f"{name} ", f"{name}/"))]
    candidates = heads.among([stream_of(*name) for name in names]).values()
    found = [
        head for head in candidates if head.version and user.has_perm(registry.read_permission(head.aggregate_type))
    ]
    # Each match is looked through one window at a time, so a busy actor with a rare filter costs no more than any.
    chosen, bound, fields = _chosen(asked, kinds), _bound(asked), ("actor_id", "correlation_id")
    windows = [_newest(EventRow.objects.filter(event_id__lt=bound, **{name: text}), limit=WINDOW) for name in fields]
    for head in found:
        # The log still lists the events that were archived.
        for table in (EventRow, LogEntry):
            chain = table.objects.filter(stream=head.stream, event_id__lt=bound)
            windows.append(_newest(chain, "-aggregate_version", WINDOW))
    horizon = max((min(window) for window in windows if len(window) == WINDOW), default="")
    seen = [event_id for window in windows for event_id in window]
    event_ids = {
        *_newest(rows.filter(event_id__in=seen)),
        *_newest(LogEntry.objects.filter(event_id__in=seen, kind__in=chosen)),
    }
    for cold in event_store.cold_stores.values():
        for name in fields:
            event_ids.update(cold.newest_referring(name, text, chosen, bound, ROWS + 1))
    newest = sorted((event_id for event_id in event_ids if event_id >= horizon), reverse=True)
    older_than = newest[ROWS - 1] if len(newest) > ROWS else horizon
    return _events(newest[:ROWS]), found, {"older_than": older_than} if older_than else {}


def _effects(cause: StoredEvent, user: Any) -> list[str]:
    """The ids of the newest events that this one caused, archived ones included."""
    event_ids = set(_newest(_readable(user).filter(causation_id=cause.event_id)))
    kind_ids = [kind.id for kind in readable_kinds(user)]
    for cold in event_store.cold_stores.values():
        event_ids.update(
            cold.newest_referring("causation_id", cause.event_id, kind_ids, UUID(int=2**128 - 1), ROWS + 1)
        )
    return sorted(event_ids, reverse=True)[: ROWS + 1]


def readable_kinds(user: Any) -> list[EventKind]:
    return [
        kind
        for kind in EventKind.objects.all()
        if user.has_perm(registry.read_permission(kind.aggregate_type, kind.event_type))
    ]


def _chosen(asked: dict[str, Any], kinds: list[EventKind]) -> list[int]:
    return [
        kind.id
        for kind in kinds
        if all(asked[name] in ("", None, getattr(kind, name)) for name in ("aggregate_type", "event_type"))
    ]


def _bound(asked: dict[str, Any]) -> UUID:
    """The events asked for have ids below this."""
    bounds = (asked["older_than"], asked["until"] and _first_id_after(asked["until"]), UUID(int=2**128 - 1))
    return min(filter(None, bounds))


def _readable(user: Any) -> QuerySet[EventRow]:
    kinds = registry.event_types.values()
    allowed = Q(
        event_type__in=[
            kind.name for kind in kinds if user.has_perm(registry.read_permission(kind.aggregate_type, kind.name))
        ]
    )
    return EventRow.objects.filter(
        allowed | Q(schema_version=0) if user.has_perm(access.READ_PLATFORM_TYPES) else allowed, fork_id=MAIN
    )


def _filtered(asked: dict[str, Any], user: Any) -> QuerySet[EventRow]:
    rows = _readable(user).filter(**{name: asked[name] for name in ("aggregate_type", "event_type") if asked[name]})
    return rows.filter(event_id__lt=_bound(asked))


def _newest(rows: QuerySet[Any], order: str = "-event_id", limit: int = ROWS + 1) -> list[str]:
    return [str(event_id) for event_id in rows.order_by(order).values_list("event_id", flat=True)[:limit]]


def _events(event_ids: Iterable[str]) -> list[StoredEvent]:
    return sorted(event_store.by_id(list(event_ids)).values(), key=lambda event: event.event_id, reverse=True)


def _first_id_after(day: date) -> UUID:
    """An event's id starts with the millisecond at which it was recorded."""
    midnight = datetime.combine(day, time(23, 59, 59, fold=1), get_current_timezone()).timestamp() + 1
    return UUID(int=max(0, int(midnight * 1000)) << 80)
