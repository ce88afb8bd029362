from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from ledger import entities
from ledger.admin import pages
from ledger.admin.commands import commands_of
from ledger.admin.names import names_of
from ledger.admin.navigation import Entry
from privacy import acts, permissions
from privacy.admin.base import ResourceAdmin, badge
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
    overview_template = "privacy/overview.html"
    list_commands = commands_of(acts.PLACE_HOLD)
    commands = commands_of(acts.RELEASE_HOLD)

    @admin.display(description="Status")
    def standing(self, hold: Hold) -> str:
        return badge(hold.status)


@pages.panel(Hold.aggregate_type, "privacy/hold.html", permission=permissions.VIEW_HOLDS, order=10)
def summary(request: HttpRequest, hold_id: str) -> dict[str, Any]:
    hold = entities.get(Hold, hold_id)
    names = names_of([hold.placed_by, hold.released_by], request.user)
    return {
        "hold": hold,
        "status": badge(hold.status),
        "placed_by": names.get(hold.placed_by or ""),
        "released_by": names.get(hold.released_by or ""),
    }
