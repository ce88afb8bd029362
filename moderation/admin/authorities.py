"""Authorities' orders and trusted flaggers."""

from typing import Any

from django.contrib import admin
from django.db.models import F, QuerySet
from django.http import HttpRequest

from ledger import entities
from ledger.admin import pages
from ledger.admin.commands import Command, commands_of
from ledger.admin.navigation import Entry
from moderation import authority_acts, categories, events, permissions
from moderation.admin.base import ModerationAdmin, live_count
from moderation.models import Order, TrustedFlagger
from moderation.templatetags.moderation import badge, excerpt

READ_ORDERS = "moderation.view_order"
SHOWN = 10


def unanswered() -> QuerySet[Order]:
    return Order.objects.filter(completed_at=None).order_by("due_at", "id")


@admin.register(Order)
class OrderAdmin(ModerationAdmin):
    sidebar = Entry("Moderation", "Orders", "policy", 15, live_count("orders", unanswered))
    list_display = ("__str__", "issuer", "kind", "about", "standing", "due_at", "created_at")
    list_filter = ("kind",)
    search_fields = ("id__exact", "reference__exact", "target_id__exact")
    search_help_text = "A reference, or the id of an order or its target"
    references = ModerationAdmin.references | {"completed_by": "user"}
    # The unanswered come first, by their deadline.
    ordering = (F("completed_at").desc(nulls_first=True), "due_at", "-id")
    list_commands = commands_of(authority_acts.RECEIVE_ORDER)
    commands = [
        Command.of(authority_acts.COMPLETE_ORDER),
        Command.of(authority_acts.AMEND_ORDER, initial=lambda order: order.state()),
    ]

    @admin.display(description="Authority")
    def issuer(self, order: Order) -> str:
        return f"{excerpt(order.authority, 60)} ({order.country})"

    def about(self, order: Order) -> str:
        return excerpt(f"{order.target_noun.capitalize()} {order.target_id}", 50)

    @admin.display(description="Status")
    def standing(self, entity: Order) -> str:
        late = "answered late" if entity.completed_at else "overdue"
        return badge(late if entity.overdue else "answered" if entity.completed_at else "open")


@admin.register(TrustedFlagger)
class TrustedFlaggerAdmin(ModerationAdmin):
    sidebar = Entry("Moderation", "Trusted flaggers", "verified", 26)
    list_display = ("__str__", "who", "expertise", "in_force", "created_at")
    member_field = "user_id"
    member_search_fields = ("user_id",)
    search_help_text = "A member's name or id"
    list_commands = commands_of(authority_acts.TRUST)
    commands = commands_of(authority_acts.REVOKE_TRUST)

    @admin.display(description="Fields")
    def expertise(self, flagger: TrustedFlagger) -> str:
        return "; ".join(str(categories.CATEGORIES[code]) for code in flagger.categories) or "All"

    @admin.display(boolean=True)
    def in_force(self, flagger: TrustedFlagger) -> bool:
        return not flagger.revoked_at


@pages.panel("above the queue", "moderation/panels/orders.html", permission=READ_ORDERS)
def awaiting_an_answer(request: HttpRequest) -> dict[str, Any] | None:
    return _listed(request, list(unanswered()[:SHOWN]))


@pages.panel("above a case", "moderation/panels/orders.html", permission=READ_ORDERS)
def about_a_target(request: HttpRequest, target_type: str, target_id: str) -> dict[str, Any] | None:
    return _listed(request, entities.where(Order.on_target, [(target_type, target_id)])[-SHOWN:])


@pages.panel(events.ORDER, "moderation/panels/orders.html", permission=READ_ORDERS)
def one_order(request: HttpRequest, order_id: str) -> dict[str, Any] | None:
    return {"orders": [order], "with_answer": True} if (order := entities.find(Order, order_id)) else None


def _listed(request: HttpRequest, orders: list[Order]) -> dict[str, Any] | None:
    return {"orders": orders, "may_answer": request.user.has_perm(permissions.WORK_CASES)} if orders else None
