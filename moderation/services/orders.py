"""Authorities' orders. Each puts its target's case first in the queue until it is answered."""

from datetime import datetime

from ledger import entities
from ledger.errors import Invalid, InvalidTransition
from ledger.formats.ids import new_id, required
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from moderation import categories, events
from moderation.content.snapshots import Seen
from moderation.models import Case, Order
from moderation.queries import queue, targets
from moderation.services import reports

# The label of a case that only an order had opened.
ANSWERED = "order answered"


@unit_of_work
def receive(
    *,
    authority: str,
    country: str,
    reference: str,
    kind: events.OrderKind,
    target_type: str,
    target_id: str,
    category: str,
    due_at: datetime | None = None,
    received_at: datetime | None = None,
) -> Order:
    """If the target has this authority's order with this reference, give that, with `repeated` set."""
    authority, reference = required(authority, "authority"), required(reference, "reference")
    if (country := country.strip().upper().replace("EL", "GR")) not in categories.COUNTRIES:
        raise Invalid(f"Must be one of: {', '.join(categories.COUNTRIES)}.", field="country")
    if received_at and received_at > context.now():
        raise Invalid("Cannot be in the future.", field="received_at")
    reports.refuse_if_ancient(received_at, "received_at")
    category = categories.checked(category)
    (target,) = targets.lock([targets.get(target_type, target_id).name])
    for earlier in entities.where(Order.on_target, [target.name]):
        if (earlier.authority, earlier.reference, earlier.kind) == (authority, reference, kind):
            earlier.repeated = True  # type: ignore[attr-defined]
            return earlier
    found = queue.open_on([target.name]).get(target.name)
    case = found and entities.lock(Case, found.id)
    case_id, opening = reports.case_for(target, case, Seen(target.version))
    received = events.OrderReceived(
        authority, reference, country, kind, category, *target.name, target.kind, case_id, due_at
    )
    first = events.CasePrioritised(reports.urgency_with(case, "order"), category)
    return record_steps(
        WorkflowEvent(new_id(), received), *(WorkflowEvent(case_id, step) for step in (*opening, first)), at=received_at
    )


@unit_of_work
def complete(*, order_id: str, answer: str | None = None) -> Order:
    """Record our answer. With no order left, its case is an ordinary one again, or closes if nobody reported it."""
    order = entities.get(Order, order_id)
    (target,) = targets.lock([(order.target_type, order.target_id)])
    found = queue.open_on([target.name]).get(target.name)
    case = found and entities.lock(Case, found.id)
    if entities.lock(Order, order_id).completed_at:
        raise InvalidTransition("The order was already answered.")
    steps = [WorkflowEvent(order_id, events.OrderCompleted(answer or None))]
    if case and "order" in case.urgency and [one.id for one in open_on(target.name)] == [order_id]:
        rest = events.CasePrioritised(reports.urgency_with(None, *set(case.urgency) - {"order"}))
        steps.append(WorkflowEvent(case.id, rest if case.report_count else events.CaseResolved(ANSWERED, [])))
    return record_steps(*steps)


def open_on(name: entities.Name) -> list[Order]:
    return [order for order in entities.where(Order.on_target, [name]) if not order.completed_at]
