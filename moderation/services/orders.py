"""Authorities' orders. Each puts its target's case first in the queue until it is answered."""

from datetime import datetime
from typing import Any

from ledger import access, entities, visibility
from ledger.errors import Forbidden, Invalid, InvalidTransition
from ledger.formats.ids import new_id, required
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.registry import Fields
from ledger.runtime import context
from moderation import categories, events, permissions
from moderation.content.snapshots import Seen
from moderation.models import Order
from moderation.queries import queue, targets, urgency
from moderation.services import reports

# The label of a case that only an order had opened.
ANSWERED = "order answered"


@unit_of_work
def receive(
    *,
    by: access.Principal,
    authority: str,
    country: str,
    reference: str,
    kind: events.OrderKind,
    target_type: str,
    target_id: str,
    category: str,
    due_at: datetime | None = None,
    received_at: datetime | None = None,
    content: Fields | None = None,
) -> Order:
    """The ledger need not know the target. If it has this order already, give that, with `repeated` set."""
    authority, reference = required(authority, "authority"), required(reference, "reference")
    if (country := country.strip().upper().replace("EL", "GR")) not in categories.COUNTRIES:
        raise Invalid(f"Must be one of: {', '.join(categories.COUNTRIES)}.", field="country")
    reports.refuse_if_ancient(received_at := received_at or context.now(), "received_at")
    if received_at > context.now():
        raise Invalid("Cannot be in the future.", field="received_at")
    category, name = categories.checked(category), targets.name_of(target_type, target_id)
    if content is not None:
        access.require(by, access.APPEND)
        reports.record_evidence(name, content, None)
    (target,) = targets.lock([name])
    if target.state and visibility.is_private(target.state) and not by.has_perm(permissions.FILE_REPORT):
        raise Forbidden("Its case would open private content, so only an owner or the platform can record this order.")
    for earlier in entities.where(Order.on_target, [name]):
        if (earlier.authority, earlier.reference, earlier.kind) == (authority, reference, kind):
            return _repeated(earlier, category, due_at)
    _check_deadline(due_at, received_at)
    case = queue.lock_open_on([name]).get(name)
    case_id, opening = reports.case_for(target, case, Seen(target.version))
    received = events.OrderReceived(authority, reference, country, kind, category, *name, target.kind, case_id, due_at)
    order = record_steps(WorkflowEvent(new_id(), received), at=received_at)
    first = urgency.of(case.urgency if case else (), urgency.open_orders([name]))
    record_steps(*(WorkflowEvent(case_id, step) for step in (*opening, first)))
    return order


@unit_of_work
def amend(*, order_id: str, category: str, due_at: datetime | None = None) -> Order:
    _check_deadline(due_at, entities.get(Order, order_id).created_at)
    return _change(order_id, events.OrderAmended(categories.checked(category), due_at))


@unit_of_work
def complete(*, order_id: str, answer: str | None = None) -> Order:
    """Record our answer. With no order left, its case is an ordinary one again, or closes if nobody reported it."""
    return _change(order_id, events.OrderCompleted(answer or None))


def _change(order_id: str, change: events.OrderAmended | events.OrderCompleted) -> Order:
    order = entities.get(Order, order_id)
    (target,) = targets.lock([order.target])
    case = queue.lock_open_on([target.name]).get(target.name)
    if entities.lock(Order, order_id).completed_at:
        raise InvalidTransition("The order was already answered.")
    order = record_steps(WorkflowEvent(order_id, change))
    if case:
        left = urgency.open_orders([target.name])
        step = urgency.of(case.urgency, left) if left or case.report_count else events.CaseResolved(ANSWERED, [])
        record_steps(WorkflowEvent(case.id, step))
    return order


def _repeated(order: Any, category: str, due_at: datetime | None) -> Order:
    if (order.category, order.due_at) != (category, due_at):
        raise InvalidTransition(
            "This order is recorded with another category or deadline. Correct that one.", order_id=order.id
        )
    order.repeated = True
    return order


def _check_deadline(due_at: datetime | None, received_at: datetime) -> None:
    if due_at and due_at < received_at:
        raise Invalid("Cannot be before the order was received.", field="due_at")
