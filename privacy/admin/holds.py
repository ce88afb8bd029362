from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from ledger import entities
from ledger.admin import pages
from ledger.admin.commands import Command, commands_of
from ledger.admin.navigation import Entry
from privacy import acts, permissions
from privacy.admin.base import ResourceAdmin, badge, listing, named
from privacy.deletions import releases
from privacy.models import Hold


class StatusNow(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(status, status.capitalize()) for status in Hold.STATUSES]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        status = self.value()
        return queryset.filter(Hold.having_status(status)) if status in Hold.STATUSES else queryset


@admin.register(Hold)
class HoldAdmin(ResourceAdmin):
    sidebar = Entry("Privacy", "Holds", "lock_clock", 20)
    list_display = ("subject", "standing", "starts_at", "ends_at")
    list_filter = (StatusNow, "resource_type")
    list_commands = commands_of(acts.PLACE_HOLD)
    commands = (
        Command.of(acts.RELEASE_HOLD, panels=lambda request, hold: pages.panels_for("hold release", request, hold)),
    )


@pages.panel(Hold.aggregate_type, "privacy/hold.html", permission=permissions.VIEW_HOLDS, order=10)
def summary(request: HttpRequest, hold_id: str) -> dict[str, Any]:
    (hold,) = named(request, [entities.get(Hold, hold_id)])
    return {"hold": hold, "status": badge(hold.status)}


@pages.panel("hold release", "privacy/release.html", permission=permissions.VIEW_HOLDS)
def what_release_sets_off(request: HttpRequest, hold: Hold) -> dict[str, Any]:
    found = releases.of(hold)
    named(request, [row for deletion, preview in found.requests for row in (deletion, *preview.holds)])
    requests = []
    for deletion, preview in found.requests:
        # A request's own warnings, such as the open cases that would lose their evidence.
        warnings = pages.panels_for("deletion preview", request, *deletion.resource) if preview.erased else []
        requests.append((deletion, preview, warnings))
    return {
        "requests": requests,
        "by_policy": [(policy, listing(request, items)) for policy, items in found.by_policy],
        "removals": listing(request, found.removals),
    }
