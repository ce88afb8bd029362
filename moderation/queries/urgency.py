"""What puts a case ahead of ordinary ones."""

from collections.abc import Iterable, Sequence
from typing import Any

from ledger import entities
from ledger.entities import Name
from moderation import events
from moderation.models import Order


def open_orders(names: Iterable[Name]) -> list[Order]:
    return [order for order in entities.where(Order.on_target, names) if not order.completed_at]


def of(causes: Iterable[str], orders: Sequence[Order]) -> events.CasePrioritised:
    """From what its reports gave it, and its target's unanswered orders."""
    urgency: list[Any] = sorted(set(causes) - {"order"} | ({"order"} if orders else set()))
    due_at = min((order.due_at for order in orders if order.due_at), default=None)
    return events.CasePrioritised(urgency, due_at, next((one.category for one in orders if one.kind == "act"), None))
