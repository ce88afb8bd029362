"""A staff member's own notifications, and the count in the sidebar."""

from typing import Any

from django.core.paginator import Page
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html

from ledger.admin import pages
from ledger.admin.links import entity_url
from ledger.admin.lists import BoundedPaginator
from ledger.admin.names import names_of
from ledger.admin.navigation import Entry
from ledger.identity.models import OWN_ACCOUNT
from ledger.notifications import services
from ledger.notifications.models import Notification

PAGE_ROWS = 50


def badge(request: Any) -> str:
    count = services.unread(request.user.id)
    return format_html(
        '<span data-live-count="notifications:{}" data-count="{}">{}</span>',
        request.user.id,
        count,
        "99+" if count > 99 else count,
    )


@pages.page(
    "notifications/",
    name="notifications",
    permission=OWN_ACCOUNT,
    sidebar=Entry("", "Notifications", "notifications", 60, badge),
)
def inbox(request: Any) -> HttpResponse:
    if request.method == "POST":
        if "open" in request.POST:
            opened = services.mark_read(by=request.user, notification_id=request.POST["open"])
            return redirect(entity_url(opened.target_type or "", opened.target_id or ""))
        services.mark_all_read(recipient_id=request.user.id)
        return redirect("admin:notifications")
    own = Notification.objects.filter(recipient_id=request.user.id, status__in=Notification.SHOWN)
    newest = own.order_by("-created_at", "-id")
    shown: Page[Notification] = BoundedPaginator(newest, PAGE_ROWS).get_page(request.GET.get("page"))
    names = names_of((each.actor_id for each in shown), request.user)
    rows = [(each, names.get(each.actor_id or "", "ModLedger"), services.kinds.get(each.kind or "")) for each in shown]
    unread = services.unread(request.user.id)
    return pages.render(request, "notifications/inbox.html", "Notifications", rows=rows, shown=shown, unread=unread)
