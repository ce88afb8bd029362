"""What the privacy pages share."""

from collections.abc import Iterable
from typing import Any, TypeVar

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.text import Truncator, capfirst

from ledger import registry, visibility
from ledger.admin.lists import AggregateAdmin
from ledger.admin.names import names_of
from ledger.aggregates import abridged
from privacy.models import AboutResource
from privacy.scope.fates import Fate

R = TypeVar("R", bound=AboutResource)
NAME_CHARACTERS = 80
LISTED = 100
TONES = {
    **dict.fromkeys(("pending", "approved", "active", "draft"), "warning"),
    **dict.fromkeys(("held", "failed", "overdue"), "bad"),
    "completed": "good",
}


def badge(status: str, tone: str | None = None) -> str:
    return format_html('<span class="ml-badge {}">{}</span>', tone or TONES.get(status, ""), status.capitalize())


def named(request: HttpRequest, rows: Iterable[R]) -> list[R]:
    """The rows, which from now on call a person by the name that this reader may see."""
    found = list(rows)
    about_people = [row for row in found if row.resource.is_person]
    names = names_of([row.resource_id for row in about_people], request.user)
    for row in about_people:
        if names[row.resource_id] != row.resource_id:
            row.person_name = Truncator(names[row.resource_id]).chars(NAME_CHARACTERS)
    return found


def listing(request: HttpRequest, items: list[Fate]) -> dict[str, Any]:
    """For `privacy/listing.html`. All get kinds and dates. Only an entity's readers get links, authors and text."""
    shown = items[:LISTED]
    found = {
        (model.aggregate_type, state.id): state
        for model in registry.models_of({item.aggregate_type for item in shown})
        for state in abridged(model.objects.filter(id__in=[item.id for item in shown]))
    }
    private = visibility.private_among(found)
    readable = {name for name in found if request.user.has_perm(registry.read_permission(name[0]))}
    states = {name: found[name] for name in readable.difference(private)}
    authors = names_of([state.content_author for state in states.values()], request.user)
    named(request, [hold for item in shown for hold in item.holds])
    rows = []
    for item in shown:
        state = states.get(name := (item.aggregate_type, item.id))
        author = state and authors.get(state.content_author or "")
        created_at = found[name].created_at if name in found else None
        noun = found[name].noun if name in found else registry.noun(item.aggregate_type)
        rows.append((item, f"private {noun}" if name in private else noun, created_at, state, author))
    return {"rows": rows, "count": len(items), "unlisted": len(items) - len(shown)}


class ResourceAdmin(AggregateAdmin):
    search_fields = ("id__exact",)
    member_search_fields = ("resource_id",)
    search_help_text = "A member's name, or any id"
    overview_template = "privacy/overview.html"

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        found = super().get_changelist_instance(request)
        named(request, found.result_list)
        return found

    @admin.display(description="Subject")
    def subject(self, row: AboutResource) -> str:
        return capfirst(row.subject)

    @admin.display(description="Status")
    def standing(self, row: Any) -> str:
        return badge(row.status)
