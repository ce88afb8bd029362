"""Staff hear when a case is assigned or escalated to them, or taken from them, by somebody else."""

from ledger.delivery.handlers import subscriber
from ledger.notifications import services
from ledger.reading import Event
from moderation.events import CASE

KINDS = {
    "report.assigned": services.kind("case_assigned", says="assigned a case to you"),
    "report.escalated": services.kind("case_escalated", says="escalated a case to you"),
}
TAKEN_OVER = services.kind("case_taken_over", says="took over a case of yours")


@subscriber("staff_notifications", event_types=list(KINDS), start="beginning", imported=False)
def notify_assignee(event: Event) -> None:
    step, stored = event.data, event.stored
    assignee = step.assigned_moderator_user_id
    # Each of a case's reports has the event, and one of them leads.
    if step.leads and step.case_id and assignee not in (None, stored.actor_id) and services.is_news(stored):
        services.notify(
            recipient_ids=[assignee],
            kind=KINDS[stored.event_type],
            occasion=stored.event_id,
            target_type=CASE,
            target_id=step.case_id,
        )


@subscriber("takeover_notifications", event_types=["moderation.case_assigned"], start="beginning", imported=False)
def notify_former_holder(event: Event) -> None:
    if event.data.taken_from and services.is_news(stored := event.stored):
        services.notify(
            recipient_ids=[event.data.taken_from],
            kind=TAKEN_OVER,
            occasion=stored.event_id,
            target_type=CASE,
            target_id=stored.aggregate_id,
        )
