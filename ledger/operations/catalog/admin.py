from typing import Any

from django.db.models import QuerySet, Sum
from django.http import HttpRequest, HttpResponse

from ledger import access, registry
from ledger.admin import pages
from ledger.admin.navigation import Entry
from ledger.errors import NotFound
from ledger.models import EventRelease
from ledger.operations.catalog import descriptions, reference

PLATFORM_TYPES_LISTED = 200


@pages.page(
    "catalog/", name="catalog", permission=access.READ_LOG, sidebar=Entry("Ledger", "Event catalog", "menu_book")
)
def catalog(request: HttpRequest) -> HttpResponse:
    registered = EventRelease.objects.filter(kind__event_type__in=registry.event_types)
    counts = {event_type: events for _, event_type, events in _totals(registered)}
    own = EventRelease.objects.exclude(kind__event_type__in=registry.event_types).filter(schema_version=0)
    groups = [
        (
            name,
            [
                (kind, descriptions.fields_of(kind), counts.get(kind.name, 0) if _may_read(request, kind) else None)
                for kind in kinds
            ],
        )
        for name, kinds in reference.by_aggregate()
    ]
    return pages.render(
        request,
        "catalog/catalog.html",
        "Event catalog",
        groups=groups,
        own=_totals(own)[:PLATFORM_TYPES_LISTED] if request.user.has_perm(access.READ_PLATFORM_TYPES) else [],
    )


@pages.page("catalog/<path:name>/", name="event_type", permission=access.READ_LOG)
def event_type(request: HttpRequest, name: str) -> HttpResponse:
    kind = registry.event_types.get(name)
    if kind is None:
        raise NotFound("There is no such event type.")
    releases = EventRelease.objects.filter(kind__event_type=name).order_by("-schema_version", "-id")
    return pages.render(
        request,
        "catalog/event_type.html",
        "Event catalog",
        kind=kind,
        description=descriptions.description_of(kind),
        fields=descriptions.fields_of(kind).items(),
        upcasters=[(step, upcast.__doc__) for step, upcast in sorted(kind.upcasters.items(), reverse=True)],
        releases=releases if _may_read(request, kind) else None,
    )


def _totals(releases: QuerySet[EventRelease]) -> Any:
    names = ("kind__aggregate_type", "kind__event_type")
    return releases.values_list(*names).annotate(Sum("events")).order_by(*names)


def _may_read(request: HttpRequest, kind: registry.EventType) -> bool:
    """Whether the user may see a type's counts. Even a count can reveal something, such as that holds exist."""
    return request.user.has_perm(registry.read_permission(kind.aggregate_type, kind.name))
