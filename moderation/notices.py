"""Staff hear when a case is assigned or escalated to them by somebody else."""

from ledger.delivery.handlers import subscriber
from ledger.notifications import services
from ledger.reading import Event
from moderation.events import CASE

KINDS = {
    "report.assigned": services.kind("case_assigned", says="assigned a case to you"),
    "report.escalated": services.kind("case_escalated", says="escalated a case to you"),
}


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
