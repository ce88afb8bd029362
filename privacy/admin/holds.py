from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from ledger import entities
from ledger.admin import navigation, pages
from ledger.admin.commands import Command
from ledger.admin.names import names_of
from privacy import permissions
from privacy.admin.base import ReasonForm, ResourceAdmin, ResourceForm, badge, moment_field, reason_field
from privacy.models import Hold
from privacy.services import holds

navigation.link(
    "Privacy",
    "Holds",
    icon="lock_clock",
    url_name="admin:privacy_hold_changelist",
    permission=permissions.VIEW_HOLDS,
    order=20,
)


class HoldForm(ResourceForm):
    reason = reason_field()
    starts_at = moment_field("Starts", "Now, if left empty.")
    ends_at = moment_field("Ends", "If left empty, it lasts until it is released.")


class StatusNow(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(status, status.capitalize()) for status in Hold.STATUSES]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        status = self.value()
        return queryset.filter(Hold.having_status(status)) if status in Hold.STATUSES else queryset


@admin.register(Hold)
class HoldAdmin(ResourceAdmin):
    list_display = ("subject", "standing", "starts_at", "ends_at")
    list_filter = (StatusNow, "resource_type")
    overview_template = "privacy/overview.html"
    list_commands = (
        Command(
            "place",
            "Place a hold",
            permissions.MANAGE_HOLDS,
            lambda request, **fields: holds.place_hold(**fields),
            form=HoldForm,
            explanation="Nothing that a hold covers is erased. A thread includes its posts, and a post its files.",
            done="The hold is placed.",
        ),
    )
    commands = (
        Command(
            "release",
            "Release",
            permissions.MANAGE_HOLDS,
            lambda request, hold, reason: holds.release(hold_id=hold.id, reason=reason),
            form=ReasonForm,
            explanation="Approved deletions that wait only for this hold go ahead at once, and cannot be undone.",
            done="The hold is released.",
            when=lambda hold: hold.is_standing,
            dangerous=True,
        ),
    )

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
