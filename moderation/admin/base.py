"""What moderation's lists share."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from ledger.admin.lists import AggregateAdmin
from moderation import events
from moderation.queries import queue
from moderation.templatetags.moderation import badge, excerpt

PEOPLE = dict.fromkeys(("user_id", "reporter_id", "appellant_id", "decided_by", "assigned_moderator_user_id"), "user")


def live_count(name: str, rows: Callable[[], QuerySet[Any]]) -> Callable[[HttpRequest], str]:
    """A sidebar badge that follows the queue."""
    markup = '<span id="{0}-badge" data-live="moderation" data-count="{1}">{1}</span>'
    return lambda request: format_html(markup, name, queue.count(rows()))


class ModerationAdmin(AggregateAdmin):
    references = PEOPLE | {"case_id": events.CASE, "batch_id": events.BATCH}
    overview_template = "moderation/overview.html"
    list_before_template = "moderation/above_list.html"
    # Ids are in the order of time.
    ordering: Any = ("-id",)
    sortable_by = ()
    # Pages beside the list: a label, the URL's name and the permission.
    neighbours: tuple[tuple[str, str, str], ...] = ()
    # A line above the list.
    remark = ""

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        links = [(label, name) for label, name, permission in self.neighbours if request.user.has_perm(permission)]
        return super().changelist_view(request, {"neighbours": links})

    @admin.display(description="Status")
    def standing(self, entity: Any) -> str:
        return badge(entity.status)

    @admin.display(description="Member")
    def who(self, entity: Any) -> str | None:
        return entity.member_name and excerpt(entity.member_name, 40)

    @admin.display(description="Reason")
    def why(self, entity: Any) -> str:
        return excerpt(entity.reason, 70)

    def what(self, entity: Any) -> str:
        name = getattr(entity, "member_name", None) if self.member_field == "user_id" else None
        return excerpt(str(entity).replace(f"member {entity.user_id}", name) if name else str(entity), 60)
